import com.sun.management.OperatingSystemMXBean;
import java.io.*;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import org.apache.nifi.remote.*;
import org.apache.nifi.remote.client.SiteToSiteClient;
import org.apache.nifi.remote.protocol.SiteToSiteTransportProtocol;

/**
 * Sends with NiFi's client for as many seconds as each line of the input says. It answers with the number of FlowFiles,
 * the CPU time in seconds and the peak RSS in KiB. The FlowFiles are made beforehand, so only the client is measured.
 */
public class Sender {
    /** The arguments are the URL, the transport, whether to compress, the size of a transaction and the content. */
    public static void main(String[] arguments) throws IOException {
        byte[] content = arguments[4].getBytes(StandardCharsets.UTF_8);
        var batch = new ArrayList<Map<String, String>>();
        while (batch.size() < Integer.parseInt(arguments[3])) {
            String uuid = UUID.randomUUID().toString();
            batch.add(new HashMap<>(Map.of("uuid", uuid, "filename", uuid, "path", "./")));
        }
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        var builder = new SiteToSiteClient.Builder().url(arguments[0]).portName("input");
        builder.transportProtocol(SiteToSiteTransportProtocol.valueOf(arguments[1])).useCompression(Boolean.parseBoolean(arguments[2]));
        var input = new BufferedReader(new InputStreamReader(System.in));
        try (var client = builder.build()) {
            for (String line; (line = input.readLine()) != null; ) {
                long count = 0, cpu = system.getProcessCpuTime(), end = System.nanoTime() + (long) (Double.parseDouble(line) * 1e9);
                do {
                    Transaction transaction = client.createTransaction(TransferDirection.SEND);
                    for (var attributes : batch) transaction.send(content, attributes);
                    transaction.confirm();
                    transaction.complete();
                    count += batch.size();
                } while (System.nanoTime() < end);
                double seconds = (system.getProcessCpuTime() - cpu) / 1e9;
                String peak = Files.readString(Path.of("/proc/self/status")).split("VmHWM:")[1].trim().split(" ")[0];
                System.out.println(count + " " + seconds + " " + peak);
            }
        }
        System.exit(0);
    }
}
