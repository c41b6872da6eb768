import java.io.*;
import java.util.TreeMap;
import org.apache.nifi.util.*;

/** Reads each file that is named after its version with NiFi's unpackager, and writes it anew with NiFi's packager. */
public class Repack {
    public static void main(String[] arguments) throws IOException {
        for (int at = 0; at < arguments.length; at += 2) {
            switch (arguments[at]) {
                case "V1" -> repack(arguments[at + 1], new FlowFileUnpackagerV1(), new FlowFilePackagerV1());
                case "V2" -> repack(arguments[at + 1], new FlowFileUnpackagerV2(), new FlowFilePackagerV2());
                default -> repack(arguments[at + 1], new FlowFileUnpackagerV3(), new FlowFilePackagerV3());
            }
        }
    }

    static void repack(String file, FlowFileUnpackager unpackager, FlowFilePackager packager) throws IOException {
        var repacked = new ByteArrayOutputStream();
        try (var input = new BufferedInputStream(new FileInputStream(file))) {
            while (unpackager.hasMoreData()) {
                var content = new ByteArrayOutputStream();
                var attributes = new TreeMap<>(unpackager.unpackageFlowFile(input, content));
                attributes.put("seen by", "NiFi");
                packager.packageFlowFile(new ByteArrayInputStream(content.toByteArray()), repacked, attributes, content.size());
            }
        }
        try (var output = new FileOutputStream(file)) {
            repacked.writeTo(output);
        }
    }
}
