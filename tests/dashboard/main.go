// Checks a dashboard against the types that Grafana generates from its schema.
package main

import (
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	plugins.RegisterDefaultPlugins()
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var board dashboard.Dashboard
	// With nothing to report, the decoder returns an empty list of errors.
	if err := board.UnmarshalJSONStrict(text); err != nil && err.Error() != "" {
		log.Fatal(err)
	}
	if err := board.Validate(); err != nil {
		log.Fatal(err)
	}
}
