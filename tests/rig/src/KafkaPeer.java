import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/**
 * Kafka's brokers and its own clients. Each line of input is a command, with tabs between the words.
 * A message is written `key|value|name=value,name=value`, with `~` for a null.
 */
public class KafkaPeer {
    static final Duration POLL = Duration.ofMillis(50);
    static final Map<String, KafkaProducer<String, String>> PRODUCERS = new HashMap<>();
    static Path dir;
    static String address;
    static Admin admin;
    static KafkaConsumer<String, String> reader;
    static volatile String share = "";
    static volatile boolean isMember;

    public static void main(String[] arguments) throws Exception {
        dir = Path.of(arguments[0]);
        var answers = System.out;
        System.setOut(System.err);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                answers.println("ok\t" + run(line.split("\t", -1)));
            } catch (Exception fault) {
                fault.printStackTrace();
                answers.println(fault.toString().replace('\n', ' '));
            }
        }
        try {
            Utils.delete(dir.toFile());
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    static Object run(String[] words) throws Exception {
        List<String> rest = List.of(words).subList(Math.min(3, words.length), words.length);
        switch (words[0]) {
            case "broker" -> startBroker(words[1], words[2], rest);
            case "connect" -> connect(words[1]);
            case "create" -> {
                Map<Integer, List<Integer>> replicas = new HashMap<>();
                words[2].chars().forEach(broker -> replicas.put(replicas.size(), List.of(broker - '0')));
                admin.createTopics(List.of(new NewTopic(words[1], replicas).configs(pairs(rest)))).all().get();
            }
            case "move" -> {
                var target = Optional.of(new NewPartitionReassignment(List.of(Integer.valueOf(words[2]))));
                admin.alterPartitionReassignments(Map.of(new TopicPartition(words[1], 0), target)).all().get();
                while (!admin.listPartitionReassignments().reassignments().get().isEmpty()) {
                    Thread.sleep(POLL.toMillis());
                }
            }
            case "send" -> send(words[1], words[2], rest);
            case "read" -> { return read(words[1]); }
            case "count" -> { return reader.endOffsets(partitions(words[1])).values().stream().reduce(0L, Long::sum); }
            case "hash" -> { return Utils.toPositive(Utils.murmur2(words[1].getBytes(StandardCharsets.UTF_8))); }
            case "committed" -> {
                var offsets = admin.listConsumerGroupOffsets(words[1]).partitionsToOffsetAndMetadata().get();
                return offsets.values().stream().mapToLong(offset -> offset.offset()).sum();
            }
            case "join" -> new Thread(() -> beMember(words[1])).start();
            case "share" -> { return share; }
            case "leave" -> isMember = false;
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "";
    }

    static Map<String, String> pairs(List<String> settings) {
        Map<String, String> pairs = new HashMap<>();
        settings.forEach(setting -> pairs.put(setting.split("=", 2)[0], setting.split("=", 2)[1]));
        return pairs;
    }

    static void startBroker(String id, String roles, List<String> more) throws Exception {
        Properties settings = new Properties();
        settings.putAll(Map.of("node.id", id, "process.roles", roles, "log.dirs", dir.resolve(id).toString()));
        settings.putAll(pairs(more));
        Path file = dir.resolve(id + ".properties");
        try (var out = Files.newOutputStream(file)) {
            settings.store(out, null);
        }
        StorageTool.execute(new String[] {"format", "-t", "d2Vpci10ZXN0LWNsdXN0ZQ", "-c", file.toString()}, System.err);
        new KafkaRaftServer(KafkaConfig.fromProps(settings), Time.SYSTEM).startup();
    }

    static Map<String, Object> client(String... settings) {
        Map<String, Object> all = new HashMap<>(pairs(List.of(settings)));
        all.put("bootstrap.servers", address);
        return all;
    }

    static KafkaConsumer<String, String> consumer(String... settings) {
        return new KafkaConsumer<>(client(settings), new StringDeserializer(), new StringDeserializer());
    }

    static void connect(String broker) throws Exception {
        address = broker;
        admin = Admin.create(client());
        reader = consumer("isolation.level=read_committed", "fetch.max.wait.ms=10", "retry.backoff.ms=20");
        for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
            var user = new UserScramCredentialUpsertion("device", new ScramCredentialInfo(mechanism, 4096), "secret");
            admin.alterUserScramCredentials(List.of(user)).all().get();
        }
        // The coordinators' topics are made while there is one broker, which has every listener.
        admin.listConsumerGroupOffsets("none").all().get();
        producer("commit");
    }

    /** `way` is a codec, `commit` or `abort`. */
    static KafkaProducer<String, String> producer(String way) {
        boolean isTransactional = way.equals("commit") || way.equals("abort");
        return PRODUCERS.computeIfAbsent(isTransactional ? "transactional.id=peer" : "compression.type=" + way, setting -> {
            var settings = client(setting, "buffer.memory=4000000", "max.in.flight.requests.per.connection=1");
            var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
            if (isTransactional) {
                producer.initTransactions();
            }
            return producer;
        });
    }

    /** `place` is `topic/partition`. */
    static void send(String place, String way, List<String> messages) {
        var producer = producer(way);
        if (producer == producer("commit")) {
            producer.beginTransaction();
        }
        for (String message : messages) {
            String[] parts = Arrays.stream(message.split("\\|", -1)).map(it -> it.equals("~") ? null : it).toArray(String[]::new);
            var record = new ProducerRecord<>(place.split("/")[0], Integer.valueOf(place.split("/")[1]), parts[0], parts[1]);
            for (String header : parts[2].isEmpty() ? new String[0] : parts[2].split(",")) {
                record.headers().add(header.split("=")[0], header.split("=")[1].getBytes(StandardCharsets.UTF_8));
            }
            producer.send(record);
        }
        producer.flush();
        if (way.equals("commit")) {
            producer.commitTransaction();
        } else if (way.equals("abort")) {
            producer.abortTransaction();
        }
    }

    static List<TopicPartition> partitions(String topic) {
        return reader.partitionsFor(topic).stream().map(it -> new TopicPartition(topic, it.partition())).toList();
    }

    /** The committed messages, each after its partition and a bar. */
    static String read(String topic) {
        var ends = reader.endOffsets(partitions(topic));
        reader.assign(ends.keySet());
        ends.keySet().forEach(partition -> reader.seek(partition, 0));
        Map<Integer, List<String>> found = new TreeMap<>();
        while (ends.entrySet().stream().anyMatch(end -> reader.position(end.getKey()) < end.getValue())) {
            for (var record : reader.poll(POLL)) {
                StringJoiner headers = new StringJoiner(",");
                record.headers().forEach(it -> headers.add(it.key() + "=" + new String(it.value(), StandardCharsets.UTF_8)));
                String key = Objects.toString(record.key(), "~"), value = Objects.toString(record.value(), "~");
                found.computeIfAbsent(record.partition(), partition -> new ArrayList<>())
                    .add(record.partition() + "|" + key + "|" + value + "|" + headers);
            }
        }
        reader.unsubscribe();
        return String.join("\t", found.values().stream().flatMap(List::stream).toList());
    }

    /** Holds a share of the topic in the group of the same name, and commits nothing. */
    static void beMember(String name) {
        isMember = true;
        try (var member = consumer("group.id=" + name, "enable.auto.commit=false", "heartbeat.interval.ms=200")) {
            member.subscribe(List.of(name));
            while (isMember) {
                member.poll(POLL);
                share = member.assignment().stream().map(it -> "" + it.partition()).sorted().reduce("", String::concat);
            }
        }
        share = "";
    }
}
