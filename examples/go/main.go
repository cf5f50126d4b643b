// An agent with one tool. `make example-go` runs it.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	pb "contextd/v1"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

const user = "ann"

var session = cmp.Or(os.Getenv("SESSION"), "go")

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func connect() *grpc.ClientConn {
	transport := insecure.NewCredentials()
	if authority := os.Getenv("CONTEXTD_CA_FILE"); authority != "" {
		transport = must(credentials.NewClientTLSFromFile(authority, ""))
	}
	withKeyAndDeadline := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
		invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv("CONTEXTD_API_KEY"))
		return invoke(ctx, method, request, reply, conn, options...)
	}
	return must(grpc.NewClient(cmp.Or(os.Getenv("CONTEXTD_SERVER"), "127.0.0.1:50051"),
		grpc.WithTransportCredentials(transport),
		grpc.WithUnaryInterceptor(withKeyAndDeadline),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(32<<20)),
		grpc.WithDefaultServiceConfig(string(must(os.ReadFile("../../proto/service_config.json"))))))
}

// The request id makes a retry safe.
func turn(messages any) *pb.Turn {
	return &pb.Turn{RequestId: rand.Text(), MessagesJson: string(must(json.Marshal(messages)))}
}

func getWeather(call *pb.ToolCall) string {
	var arguments struct{ City string }
	if err := json.Unmarshal([]byte(call.ArgumentsJson), &arguments); err != nil {
		return err.Error()
	}
	return "It is 18 °C and sunny in " + arguments.City + "."
}

func answer(ctx context.Context, contextd pb.ContextServiceClient, question string) (string, []*pb.SlotUsage) {
	model := openai.NewClient()
	agent := &pb.Agent{System: "You are a weather assistant.", ToolsJson: string(must(os.ReadFile("../weather.json")))}
	messages := []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)}
	for {
		assembled := must(contextd.AssembleContext(ctx, &pb.AssembleContextRequest{
			UserId: user, SessionId: session, Turn: turn(messages),
			AgentSource: &pb.AssembleContextRequest_Agent{Agent: agent},
			Model:       cmp.Or(os.Getenv("MODEL"), "gpt-4o-mini"), Format: pb.Format_FORMAT_OPENAI_CHAT,
		}))
		if assembled.CachedAnswer != nil {
			return assembled.CachedAnswer.Text, assembled.Slots
		}
		reply := must(model.Chat.Completions.New(ctx, openai.ChatCompletionNewParams{},
			option.WithRequestBody("application/json", []byte(assembled.RequestJson))))
		// A whole response brings its usage with it.
		stored := must(contextd.AppendTurn(ctx, &pb.AppendTurnRequest{
			UserId: user, SessionId: session, Turn: turn(json.RawMessage(reply.RawJSON())),
		}))
		if message := reply.Choices[0].Message; len(message.ToolCalls) == 0 {
			return message.Content, assembled.Slots
		}
		messages = messages[:0]
		for _, call := range stored.PendingCalls {
			messages = append(messages, openai.ToolMessage(getWeather(call), call.Id))
		}
	}
}

func main() {
	conn := connect()
	defer conn.Close()
	text, slots := answer(context.Background(), pb.NewContextServiceClient(conn), "What is the weather in Hangzhou?")
	fmt.Printf("%s\n%-10s%7s%7s\n", text, "slot", "tokens", "budget")
	for _, slot := range slots {
		name := strings.ToLower(strings.TrimPrefix(slot.Slot.String(), "SLOT_"))
		fmt.Printf("%-10s%7d%7d\n", name, slot.Tokens, slot.Budget)
	}
}
