import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.eclipse.paho.client.mqttv3.MqttClient;
import org.eclipse.paho.client.mqttv3.persist.MemoryPersistence;
import org.eclipse.tahu.message.SparkplugBPayloadDecoder;
import org.eclipse.tahu.message.SparkplugBPayloadEncoder;
import org.eclipse.tahu.message.model.Metric;
import org.eclipse.tahu.message.model.MetricDataType;
import org.eclipse.tahu.message.model.SparkplugBPayload;
import org.eclipse.tahu.model.MetricDataTypeMap;

/** A host application for each broker. A line is a command, the broker's port, and an argument. */
public final class Host {
    private final MqttClient client;
    private final List<String> messages = new CopyOnWriteArrayList<>();
    private final Map<Long, String> names = new HashMap<>();
    private final MetricDataTypeMap types = new MetricDataTypeMap();

    private Host(String port) throws Exception {
        client = new MqttClient("tcp://127.0.0.1:" + port, "host", new MemoryPersistence());
        client.connect();
        client.subscribe("spBv1.0/plant/#", 1, (topic, message) -> {
            try {
                messages.add(topic.substring("spBv1.0/plant/".length()) + describe(message.getPayload()));
            } catch (Exception error) {
                messages.add("UNREADABLE " + error);
            }
        });
    }

    private String describe(byte[] bytes) throws Exception {
        SparkplugBPayload payload = new SparkplugBPayloadDecoder().buildFromByteArray(bytes, types);
        StringBuilder text = new StringBuilder(payload.getSeq() == null ? "" : " #" + payload.getSeq());
        for (Metric metric : payload.getMetrics()) {
            if (metric.hasName() && metric.hasAlias()) {
                names.put(metric.getAlias(), metric.getName());
                types.addMetricDataType(metric.getAlias(), metric.getDataType());
            }
            text.append(" ").append(metric.hasName() ? metric.getName() + ":" + metric.getDataType() : names.get(metric.getAlias()));
            text.append("=").append(metric.getValue());
            if (metric.hasAlias() && metric.getTimestamp().getTime() < 1000) {
                text.append("@").append(metric.getTimestamp().getTime());
            }
            List<String> notes = new ArrayList<>();
            if (Boolean.TRUE.equals(metric.getIsHistorical())) {
                notes.add("historical");
            }
            if (metric.getProperties() != null) {
                metric.getProperties().getPropertyMap().forEach((key, value) -> notes.add(key + "=" + value.getValue()));
            }
            notes.stream().sorted().forEach(note -> text.append(",").append(note));
        }
        return text.toString();
    }

    private String obey(String command, String argument) throws Exception {
        if (command.equals("state")) {
            client.publish("spBv1.0/STATE/scada", argument.getBytes(StandardCharsets.UTF_8), 1, true);
        } else if (command.equals("rebirth")) {
            Metric metric = new Metric.MetricBuilder("Node Control/Rebirth", MetricDataType.Boolean, true).createMetric();
            SparkplugBPayload payload = new SparkplugBPayload.SparkplugBPayloadBuilder().addMetric(metric).createPayload();
            client.publish("spBv1.0/plant/NCMD/" + argument, new SparkplugBPayloadEncoder().getBytes(payload, false), 0, false);
        }
        return String.join("|", messages);
    }

    public static void main(String[] arguments) throws Exception {
        Map<String, Host> hosts = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        java.io.PrintStream answers = System.out;
        // The libraries log to standard output.
        System.setOut(System.err);
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ", 3);
            if (!hosts.containsKey(words[1])) {
                hosts.put(words[1], new Host(words[1]));
            }
            answers.println(hosts.get(words[1]).obey(words[0], words[2]));
        }
        System.exit(0);
    }
}
