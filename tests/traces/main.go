// Runs the OpenTelemetry Collector's OTLP/HTTP receiver on an address, and prints each span that it takes as a JSON line.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func printSpans(_ context.Context, traces ptrace.Traces) error {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				check(json.NewEncoder(os.Stdout).Encode(map[string]any{
					"resource": resource.Resource().Attributes().AsRaw(), "name": span.Name(),
					"trace": span.TraceID().String(), "id": span.SpanID().String(), "parent": span.ParentSpanID().String(),
					"start": span.StartTimestamp(), "end": span.EndTimestamp(),
					"status": span.Status().Code().String(), "attributes": span.Attributes().AsRaw(),
				}))
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	sink, err := consumer.NewTraces(printSpans)
	check(err)
	receiver, err := factory.CreateTraces(context.Background(), receivertest.NewNopSettings(factory.Type()), config, sink)
	check(err)
	check(receiver.Start(context.Background(), componenttest.NewNopHost()))
	fmt.Println("listening")
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}
