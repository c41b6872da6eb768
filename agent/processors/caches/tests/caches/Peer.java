import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.nifi.controller.AbstractControllerService;
import org.apache.nifi.distributed.cache.client.AtomicCacheEntry;
import org.apache.nifi.distributed.cache.client.AtomicDistributedMapCacheClient;
import org.apache.nifi.distributed.cache.client.Deserializer;
import org.apache.nifi.distributed.cache.client.Serializer;
import org.apache.nifi.processor.Processor;
import org.apache.nifi.processor.Relationship;
import org.apache.nifi.processors.standard.DetectDuplicate;
import org.apache.nifi.processors.standard.Notify;
import org.apache.nifi.processors.standard.Wait;
import org.apache.nifi.util.MockFlowFile;
import org.apache.nifi.util.TestRunner;
import org.apache.nifi.util.TestRunners;

/** NiFi's processors on a cache server. Each line is a command, a port and a key. */
public final class Peer {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            System.out.println(switch (words[0]) {
                case "detect" -> run(new DetectDuplicate(), words[1], "original.flowfile.description",
                        Map.of("Cache Entry Identifier", words[2], "FlowFile Description", "by NiFi", "Age Off Duration", "1 hour"));
                case "notify" -> run(new Notify(), words[1], "notified",
                        Map.of("release-signal-id", words[2], "attribute-cache-regex", "origin"));
                default -> run(new Wait(), words[1], "wait.counter.total", Map.of("release-signal-id", words[2]));
            });
        }
        System.exit(0);
    }

    /** Returns the route of one item, and an attribute. */
    private static String run(Processor processor, String port, String attribute, Map<String, String> settings)
            throws Exception {
        TestRunner runner = TestRunners.newTestRunner(processor);
        Client client = new Client(Integer.parseInt(port));
        runner.addControllerService("cache", client);
        runner.enableControllerService(client);
        settings.forEach(runner::setProperty);
        runner.setProperty(processor instanceof DetectDuplicate ? "Distributed Cache Service" : "distributed-cache-service", "cache");
        runner.enqueue("", Map.of("origin", "NiFi"));
        runner.run();
        for (Relationship route : processor.getRelationships()) {
            for (MockFlowFile item : runner.getFlowFilesForRelationship(route)) {
                return route.getName() + ": " + item.getAttribute(attribute);
            }
        }
        return "nothing";
    }

    /** What these processors need of the protocol. Each request has a connection of its own. */
    private static final class Client extends AbstractControllerService implements AtomicDistributedMapCacheClient<Long> {
        private final int port;

        Client(int port) {
            this.port = port;
        }

        private static <T> byte[] field(T value, Serializer<T> serializer) throws IOException {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            serializer.serialize(value, bytes);
            return ByteBuffer.allocate(4 + bytes.size()).putInt(bytes.size()).put(bytes.toByteArray()).array();
        }

        private DataInputStream ask(String operation, byte[]... fields) throws IOException {
            try (Socket socket = new Socket("127.0.0.1", port)) {
                DataOutputStream out = new DataOutputStream(socket.getOutputStream());
                out.writeBytes("NiFi");
                out.writeInt(3);
                out.writeUTF(operation);
                for (byte[] field : fields) {
                    out.write(field);
                }
                out.writeUTF("close");
                socket.getInputStream().skipNBytes(1);
                return new DataInputStream(new ByteArrayInputStream(socket.getInputStream().readAllBytes()));
            }
        }

        public <K, V> V getAndPutIfAbsent(K key, V value, Serializer<K> keys, Serializer<V> values, Deserializer<V> reader)
                throws IOException {
            DataInputStream in = ask("getAndPutIfAbsent", field(key, keys), field(value, values));
            return reader.deserialize(in.readNBytes(in.readInt()));
        }

        public <K, V> AtomicCacheEntry<K, V, Long> fetch(K key, Serializer<K> keys, Deserializer<V> reader)
                throws IOException {
            DataInputStream in = ask("fetch", field(key, keys));
            long revision = in.readLong();
            return revision < 0 ? null : new AtomicCacheEntry<>(key, reader.deserialize(in.readNBytes(in.readInt())), revision);
        }

        public <K, V> boolean replace(AtomicCacheEntry<K, V, Long> entry, Serializer<K> keys, Serializer<V> values)
                throws IOException {
            byte[] revision = ByteBuffer.allocate(8).putLong(entry.getRevision().orElse(0L)).array();
            return ask("replace", field(entry.getKey(), keys), revision, field(entry.getValue(), values)).readBoolean();
        }

        public <K> boolean remove(K key, Serializer<K> keys) throws IOException {
            return ask("remove", field(key, keys)).readBoolean();
        }

        public <K, V> boolean putIfAbsent(K key, V value, Serializer<K> keys, Serializer<V> values) {
            throw new UnsupportedOperationException();
        }

        public <K> boolean containsKey(K key, Serializer<K> keys) {
            throw new UnsupportedOperationException();
        }

        public <K, V> void put(K key, V value, Serializer<K> keys, Serializer<V> values) {
            throw new UnsupportedOperationException();
        }

        public <K, V> V get(K key, Serializer<K> keys, Deserializer<V> reader) {
            throw new UnsupportedOperationException();
        }

        public long removeByPattern(String pattern) {
            throw new UnsupportedOperationException();
        }

        public void close() {
        }
    }
}
