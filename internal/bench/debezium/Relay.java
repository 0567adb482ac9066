import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * The least that hosts Debezium's embedded engine as a peer: it sends the rows to a BE by Stream Load.
 * It reads the engine's properties from standard input, and prints "started" when the connector runs.
 *
 * <p>It is spared what a real relay would need: JSON, escaping, deletes, and offsets that wait for a load.
 */
public final class Relay {
    private static final int BATCH_CHARS = 8 << 20;

    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final URI sink;
    private final StringBuilder batch = new StringBuilder();
    private CompletableFuture<Void> inFlight = CompletableFuture.completedFuture(null);
    private int seenChars;

    private Relay(URI sink) {
        this.sink = sink;
    }

    public static void main(String[] args) throws IOException {
        Properties properties = new Properties();
        properties.load(System.in);
        Relay relay = new Relay(URI.create(args[0]));
        Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(relay::flushIfIdle, 0, 50, TimeUnit.MILLISECONDS);
        DebeziumEngine.create(Connect.class)
                .using(properties)
                .using((DebeziumEngine.CompletionCallback) (ok, message, error) -> fail(message + ": " + error))
                .using(new DebeziumEngine.ConnectorCallback() {
                    @Override
                    public void taskStarted() {
                        System.out.println("started");
                    }
                })
                .notifying(relay::take)
                .build()
                .run();
    }

    private synchronized void take(
            List<ChangeEvent<SourceRecord, SourceRecord>> events,
            DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer) throws InterruptedException {
        for (var event : events) {
            if (event.value().value() instanceof Struct change && change.schema().field("after") != null) {
                append(change.getStruct("after"));
            }
        }
        if (batch.length() >= BATCH_CHARS) {
            flush();
        }
        if (!events.isEmpty()) {
            committer.markProcessed(events.get(events.size() - 1));
        }
        committer.markBatchFinished();
    }

    private void append(Struct row) {
        for (Field field : row.schema().fields()) {
            batch.append(text(field, row.get(field))).append('\t');
        }
        batch.setCharAt(batch.length() - 1, '\n');
    }

    private static Object text(Field field, Object value) {
        return switch (String.valueOf(field.schema().name())) {
            case "io.debezium.time.Date" -> LocalDate.ofEpochDay((Integer) value);
            case "io.debezium.time.MicroTimestamp" ->
                LocalDateTime.ofEpochSecond((Long) value / 1_000_000, (int) ((Long) value % 1_000_000) * 1000, ZoneOffset.UTC);
            default -> value;
        };
    }

    private synchronized void flushIfIdle() {
        if (seenChars > 0 && seenChars == batch.length()) {
            flush();
        }
        seenChars = batch.length();
    }

    /** Sends the batch once the one before has been answered, and lets the next fill meanwhile. */
    private void flush() {
        HttpRequest request = HttpRequest.newBuilder(sink)
                .timeout(Duration.ofMinutes(1))
                .header("Authorization", "Basic cm9vdDo=") // root, with no password
                .PUT(HttpRequest.BodyPublishers.ofString(batch.toString()))
                .build();
        batch.setLength(0);
        inFlight.join();
        inFlight = http.sendAsync(request, HttpResponse.BodyHandlers.ofString()).handle((reply, error) -> {
            if (error != null || !reply.body().contains("\"Success\"")) {
                fail("a load failed: " + (error != null ? error : reply.body()));
            }
            return null;
        });
    }

    private static void fail(String reason) {
        System.err.println(reason);
        Runtime.getRuntime().halt(1);
    }
}
