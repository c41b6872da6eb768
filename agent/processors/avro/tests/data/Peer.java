import java.io.*;
import java.nio.file.*;
import java.util.*;
import org.apache.avro.Schema;
import org.apache.avro.file.*;
import org.apache.avro.generic.*;
import org.apache.avro.io.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.avro.*;
import org.apache.parquet.column.ParquetProperties.WriterVersion;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.*;

/**
 * Reads and writes with Apache's libraries. A question is `FORMAT read DIR`, or `FORMAT write DIR CODEC` and for Parquet
 * the writer's version and whether lists are old. DIR has the `file`, and to write it a `schema` and `records` in Avro's
 * JSON. The answer is the file's records in that notation.
 */
public class Peer {
    public static void main(String[] arguments) throws IOException {
        BufferedReader questions = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = questions.readLine()) != null; ) {
            String[] words = line.split("\t");
            Path file = Path.of(words[2], "file");
            boolean isAvro = words[0].equals("avro");
            if (words[1].equals("write")) {
                write(isAvro, file, words);
            }
            StringBuilder answer = new StringBuilder();
            for (GenericRecord record : read(isAvro, file)) {
                ByteArrayOutputStream out = new ByteArrayOutputStream();
                Encoder encoder = EncoderFactory.get().jsonEncoder(record.getSchema(), out);
                new GenericDatumWriter<>(record.getSchema()).write(record, encoder);
                encoder.flush();
                answer.append(out.toString("UTF-8"));
            }
            System.out.writeBytes((answer + "\n").getBytes("UTF-8"));
            System.out.flush();
        }
    }

    static List<GenericRecord> read(boolean isAvro, Path file) throws IOException {
        List<GenericRecord> records = new ArrayList<>();
        if (isAvro) {
            try (var reader = new DataFileReader<GenericRecord>(file.toFile(), new GenericDatumReader<>())) {
                reader.forEach(records::add);
            }
            return records;
        }
        var builder = AvroParquetReader.<GenericRecord>builder(new LocalInputFile(file));
        try (var reader = builder.withDataModel(new GenericData()).build()) {
            for (GenericRecord record; (record = reader.read()) != null; ) {
                records.add(record);
            }
        }
        return records;
    }

    static void write(boolean isAvro, Path file, String[] words) throws IOException {
        Schema schema = new Schema.Parser().parse(file.resolveSibling("schema").toFile());
        List<GenericRecord> records = new ArrayList<>();
        for (String line : Files.readAllLines(file.resolveSibling("records"))) {
            Decoder decoder = DecoderFactory.get().jsonDecoder(schema, line);
            records.add(new GenericDatumReader<GenericRecord>(schema).read(null, decoder));
        }
        if (isAvro) {
            try (var writer = new DataFileWriter<GenericRecord>(new GenericDatumWriter<>())) {
                writer.setCodec(CodecFactory.fromString(words[3])).create(schema, file.toFile());
                for (GenericRecord record : records) {
                    writer.append(record);
                }
            }
            return;
        }
        Configuration configuration = new Configuration(false);
        configuration.set(AvroWriteSupport.WRITE_OLD_LIST_STRUCTURE, words[5]);
        var builder = AvroParquetWriter.<GenericRecord>builder(new LocalOutputFile(file))
                .withSchema(schema)
                .withDataModel(new GenericData())
                .withConf(configuration)
                .withCompressionCodec(CompressionCodecName.valueOf(words[3]))
                .withWriterVersion(WriterVersion.valueOf(words[4]));
        try (var writer = builder.build()) {
            for (GenericRecord record : records) {
                writer.write(record);
            }
        }
    }
}
