package example;

import com.fasterxml.jackson.databind.json.JsonMapper;
import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import com.openai.client.OpenAIClient;
import com.openai.client.okhttp.OpenAIOkHttpClient;
import com.openai.core.ObjectMappers;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import dev.contextd.v1.Agent;
import dev.contextd.v1.AppendTurnRequest;
import dev.contextd.v1.AssembleContextRequest;
import dev.contextd.v1.ContextServiceGrpc;
import dev.contextd.v1.Format;
import dev.contextd.v1.SlotUsage;
import dev.contextd.v1.ToolCall;
import dev.contextd.v1.Turn;
import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;

/** An agent with one tool. {@code make example-java} runs it. */
public final class WeatherAgent {
  private static final Map<String, String> ENV = System.getenv();
  private static final JsonMapper JSON = ObjectMappers.jsonMapper();
  private static final Duration DEADLINE = Duration.ofSeconds(10);
  private static final String USER = "ann";
  private static final String SESSION = ENV.getOrDefault("SESSION", "java");

  private record Answer(String text, List<SlotUsage> slots) {}

  private static ManagedChannel connect() throws IOException {
    ChannelCredentials transport = InsecureChannelCredentials.create();
    if (ENV.containsKey("CONTEXTD_CA_FILE")) {
      var authority = new File(ENV.get("CONTEXTD_CA_FILE"));
      transport = TlsChannelCredentials.newBuilder().trustManager(authority).build();
    }
    var headers = new Metadata();
    headers.put(
        Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER),
        "Bearer " + ENV.getOrDefault("CONTEXTD_API_KEY", "none"));
    // gRPC takes numbers only as doubles, which is how Gson reads them.
    String text = Files.readString(Path.of("../../proto/service_config.json"));
    var config = new Gson().fromJson(text, new TypeToken<Map<String, ?>>() {});
    return Grpc.newChannelBuilder(ENV.getOrDefault("CONTEXTD_SERVER", "127.0.0.1:50051"), transport)
        .intercept(MetadataUtils.newAttachHeadersInterceptor(headers))
        .defaultServiceConfig(config)
        .maxInboundMessageSize(32 << 20)
        .build();
  }

  // The request id makes a retry safe.
  private static Turn turn(Object messages) throws IOException {
    return Turn.newBuilder()
        .setRequestId(UUID.randomUUID().toString())
        .setMessagesJson(JSON.writeValueAsString(messages))
        .build();
  }

  private static String getWeather(ToolCall call) throws IOException {
    String city = JSON.readTree(call.getArgumentsJson()).path("city").asText();
    return "It is 18 °C and sunny in " + city + ".";
  }

  private static Answer answer(ManagedChannel channel, OpenAIClient openai, String question)
      throws IOException {
    var contextd = ContextServiceGrpc.newBlockingStub(channel);
    var agent =
        Agent.newBuilder()
            .setSystem("You are a weather assistant.")
            .setToolsJson(Files.readString(Path.of("../weather.json")));
    var assemble =
        AssembleContextRequest.newBuilder()
            .setUserId(USER)
            .setSessionId(SESSION)
            .setAgent(agent)
            .setModel(ENV.getOrDefault("MODEL", "gpt-4o-mini"))
            .setFormat(Format.FORMAT_OPENAI_CHAT);
    var append = AppendTurnRequest.newBuilder().setUserId(USER).setSessionId(SESSION);
    var messages = new ArrayList<>(List.of(Map.of("role", "user", "content", question)));
    while (true) {
      assemble.setTurn(turn(messages));
      var context = contextd.withDeadlineAfter(DEADLINE).assembleContext(assemble.build());
      if (context.hasCachedAnswer()) {
        return new Answer(context.getCachedAnswer().getText(), context.getSlotsList());
      }
      var body = JSON.readValue(context.getRequestJson(), ChatCompletionCreateParams.Body.class);
      var params = ChatCompletionCreateParams.builder().body(body).build();
      var reply = openai.chat().completions().create(params);
      // A whole response brings its usage with it.
      append.setTurn(turn(reply));
      var stored = contextd.withDeadlineAfter(DEADLINE).appendTurn(append.build());
      var message = reply.choices().get(0).message();
      if (message.toolCalls().orElse(List.of()).isEmpty()) {
        return new Answer(message.content().orElse(""), context.getSlotsList());
      }
      messages.clear();
      for (ToolCall call : stored.getPendingCallsList()) {
        String result = getWeather(call);
        messages.add(Map.of("role", "tool", "tool_call_id", call.getId(), "content", result));
      }
    }
  }

  /** Asks one question, and prints the reply and the slots of its request. */
  public static void main(String[] arguments) throws IOException {
    ManagedChannel channel = connect();
    OpenAIClient openai = OpenAIOkHttpClient.fromEnv();
    try {
      Answer answer = answer(channel, openai, "What is the weather in Hangzhou?");
      System.out.printf("%s%n%-10s%7s%7s%n", answer.text(), "slot", "tokens", "budget");
      for (SlotUsage slot : answer.slots()) {
        String name = slot.getSlot().name().replace("SLOT_", "").toLowerCase(Locale.ROOT);
        System.out.printf("%-10s%7d%7d%n", name, slot.getTokens(), slot.getBudget());
      }
    } finally {
      openai.close();
      channel.shutdownNow();
    }
  }
}
