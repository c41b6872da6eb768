import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.nifi.c2.protocol.api.C2Heartbeat;
import org.apache.nifi.c2.protocol.api.C2HeartbeatResponse;
import org.apache.nifi.c2.protocol.api.C2Operation;
import org.apache.nifi.c2.protocol.api.C2OperationAck;
import org.apache.nifi.c2.serializer.C2JacksonSerializer;
import org.apache.nifi.c2.serializer.C2Serializer;

/** Reads each line, a kind and JSON, into NiFi's class for it, and writes that again. An operation becomes a reply. */
public final class C2Peer {
    private static final C2Serializer JSON = new C2JacksonSerializer();

    private C2Peer() {}

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] parts = line.split(" ", 2);
            Object message = switch (parts[0]) {
                case "heartbeat" -> JSON.deserialize(parts[1], C2Heartbeat.class).orElseThrow();
                case "acknowledgement" -> JSON.deserialize(parts[1], C2OperationAck.class).orElseThrow();
                default -> reply(JSON.deserialize(parts[1], C2Operation.class).orElseThrow());
            };
            System.out.println(JSON.serialize(message).orElseThrow());
        }
    }

    private static C2HeartbeatResponse reply(C2Operation operation) {
        C2HeartbeatResponse reply = new C2HeartbeatResponse();
        reply.setRequestedOperations(List.of(operation));
        return reply;
    }
}
