import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import org.apache.nifi.annotation.lifecycle.OnEnabled;
import org.apache.nifi.annotation.lifecycle.OnScheduled;
import org.apache.nifi.components.ConfigurableComponent;
import org.apache.nifi.components.PropertyDescriptor;
import org.apache.nifi.components.Validator;
import org.apache.nifi.controller.AbstractControllerService;
import org.apache.nifi.controller.ConfigurationContext;
import org.apache.nifi.controller.ControllerService;
import org.apache.nifi.lookup.StringLookupService;
import org.apache.nifi.processor.Processor;
import org.apache.nifi.util.MockFlowFile;
import org.apache.nifi.util.MockProcessSession;
import org.apache.nifi.util.ReflectionUtils;
import org.apache.nifi.util.SharedSessionState;
import org.apache.nifi.util.TestRunner;
import org.apache.nifi.util.TestRunners;

/** Runs a case on NiFi's own classes. Each line of input is a job, and is answered with passes per CPU-second. */
public class NiFi {
    /** Time is measured in windows of at least this length, and the best one counts. */
    private static final long WINDOW_NANOS = 150_000_000;

    public static void main(String[] arguments) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String job = jobs.readLine(); job != null; job = jobs.readLine()) {
            try {
                answers.println(run(new ObjectMapper().readTree(job)));
            } catch (Exception | AssertionError | LinkageError error) {
                error.printStackTrace();
                answers.println(error.toString().replace('\n', ' '));
            }
        }
    }

    private static double run(JsonNode job) throws Exception {
        long deadline = System.nanoTime() + (long) (job.get("seconds").asDouble() * 1e9);
        List<MockFlowFile> inputs = new ArrayList<>();
        for (JsonNode file : job.get("files")) {
            MockFlowFile input = new MockFlowFile(inputs.size());
            input.setData(Files.readAllBytes(Path.of(file.asText())));
            Map<String, String> attributes = new HashMap<>();
            job.get("attributes").properties().forEach(entry -> attributes.put(entry.getKey(), entry.getValue().asText()));
            input.putAttributes(attributes);
            inputs.add(input);
        }
        Step measured = new Step(job.get("measured"));
        List<MockFlowFile> outputs = measured.pass(inputs);
        if (job.hasNonNull("then")) {
            outputs = new Step(job.get("then")).pass(outputs);
        }
        for (int index = 0; index < outputs.size(); index++) {
            Files.write(Path.of(job.get("directory").asText(), String.format("%09d", index)), outputs.get(index).getData());
        }
        outputs = null;

        double best = 0;
        do {
            long start = cpuNanos();
            int passes = 0;
            for (; cpuNanos() - start < WINDOW_NANOS; passes++) {
                measured.pass(inputs);
            }
            best = Math.max(best, passes * 1e9 / (cpuNanos() - start));
        } while (System.nanoTime() < deadline);
        return best;
    }

    /** The working thread and the serial collector. The JIT's threads are left out, since their work comes to an end. */
    private static long cpuNanos() {
        long collecting = ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(bean -> bean.getCollectionTime()).sum();
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + collecting * 1_000_000;
    }

    /** A scheduled processor. It is triggered directly, because the runner's own bookkeeping would swamp small items. */
    private static class Step {
        private final TestRunner runner;
        private final Processor processor;
        private final String output;
        private final AtomicLong ids = new AtomicLong(1_000_000);
        private final List<MockProcessSession> sessions = new ArrayList<>();
        private SharedSessionState state;

        Step(JsonNode step) throws Exception {
            JsonNode settings = step.get("processor");
            processor = (Processor) create(settings, Processor.class);
            output = step.get("output").asText();
            runner = TestRunners.newTestRunner(processor);
            runner.setValidateExpressionUsage(false);
            configure(processor, settings, runner::setProperty);
            runner.assertValid();
            ReflectionUtils.invokeMethodsWithAnnotation(OnScheduled.class, processor, runner.getProcessContext());
        }

        List<MockFlowFile> pass(List<MockFlowFile> inputs) {
            state = new SharedSessionState(processor, ids);
            inputs.forEach(state.getFlowFileQueue()::offer);
            sessions.clear();
            while (!state.getFlowFileQueue().isEmpty()) {
                processor.onTrigger(runner.getProcessContext(), () -> {
                    MockProcessSession session = new MockProcessSession(state, processor, false, runner.getStateManager(), true);
                    sessions.add(session);
                    return session;
                });
            }
            List<MockFlowFile> outputs = new ArrayList<>();
            sessions.forEach(session -> outputs.addAll(session.getFlowFilesForRelationship(output)));
            if (outputs.isEmpty()) {
                throw new IllegalStateException("no output: " + runner.getLogger().getErrorMessages().stream().limit(1)
                        .map(message -> message.getMsg() + " " + message.getThrowable()).toList());
            }
            return outputs;
        }

        private void configure(ConfigurableComponent component, JsonNode settings, BiConsumer<String, String> set) throws Exception {
            for (String key : (Iterable<String>) settings::fieldNames) {
                if (key.equals("dynamic")) {
                    for (String name : (Iterable<String>) settings.get(key)::fieldNames) {
                        set.accept(name, value(settings.get(key).get(name)));
                    }
                } else if (!key.equals("type")) {
                    PropertyDescriptor property = component.getPropertyDescriptors().stream()
                            .filter(known -> plain(known.getName()).equals(plain(key)) || plain(known.getDisplayName()).equals(plain(key)))
                            .findFirst().orElseThrow(() -> new IllegalArgumentException("unknown property " + key));
                    set.accept(property.getName(), value(settings.get(key)));
                }
            }
        }

        /** Text, or the id of a service that is enabled here. */
        private String value(JsonNode value) throws Exception {
            if (!value.isObject()) {
                return value.asText();
            }
            ControllerService service = (ControllerService) create(value, ControllerService.class);
            String id = "service-" + ids.incrementAndGet();
            runner.addControllerService(id, service);
            configure(service, value, (name, text) -> runner.setProperty(service, name, text));
            runner.enableControllerService(service);
            return id;
        }
    }

    private static String plain(String name) {
        return name.toLowerCase().replaceAll("[^a-z0-9]", "");
    }

    private static Object create(JsonNode settings, Class<?> kind) throws Exception {
        String type = settings.get("type").asText();
        if (type.equals("SimpleKeyValueLookupService")) {
            return new Table();
        }
        for (var list : Collections.list(NiFi.class.getClassLoader().getResources("META-INF/services/" + kind.getName()))) {
            try (var names = list.openStream()) {
                for (String name : new String(names.readAllBytes(), StandardCharsets.UTF_8).split("\\s+")) {
                    if (name.endsWith("." + type)) {
                        return Class.forName(name).getConstructor().newInstance();
                    }
                }
            }
        }
        throw new ClassNotFoundException(type);
    }

    /** Stands in for NiFi's lookup services, whose jar is not to be had. None of them can be faster than a bare map. */
    public static class Table extends AbstractControllerService implements StringLookupService {
        private final Map<String, String> entries = new HashMap<>();

        @Override
        protected PropertyDescriptor getSupportedDynamicPropertyDescriptor(String name) {
            return new PropertyDescriptor.Builder().name(name).dynamic(true).addValidator(Validator.VALID).build();
        }

        @OnEnabled
        public void load(ConfigurationContext context) {
            entries.putAll(context.getAllProperties());
        }

        @Override
        public Optional<String> lookup(Map<String, Object> coordinates) {
            return Optional.ofNullable(entries.get(String.valueOf(coordinates.get("key"))));
        }

        @Override
        public Set<String> getRequiredKeys() {
            return Set.of("key");
        }
    }
}
