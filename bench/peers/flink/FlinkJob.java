import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Usage: FlinkJob JOB KEY=VALUE.... Keys that start with -- are the job's. The rest are Flink's, and bench/flink.go chooses them. */
public final class FlinkJob {
    static Map<String, String> settings(String[] args) {
        Map<String, String> settings = new HashMap<>();
        for (int i = 1; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        return settings;
    }

    private static String[] lines(Map<String, String> settings) throws IOException {
        return Files.readAllLines(Path.of(settings.get("--input"))).toArray(String[]::new);
    }

    public static void main(String[] args) throws Exception {
        Map<String, String> s = settings(args);
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(Configuration.fromMap(s));
        String meter = s.get("--meter");
        switch (args[0]) {
            case "wordcount", "relay", "timedrelay" -> Untracked.define(env, args[0], meter, lines(s));
            case "example" -> WordCount.define(env, meter, lines(s));
            case "words" -> Windows.words(new Nexmark(env, meter, true), lines(s));
            case "q1" -> new Nexmark(env, meter, false).q1();
            case "q2" -> new Nexmark(env, meter, false).q2();
            case "q3" -> Joins.q3(new Nexmark(env, meter, false));
            case "q5" -> Windows.q5(new Nexmark(env, meter, true));
            case "q7" -> Windows.q7(new Nexmark(env, meter, true));
            case "q8" -> Windows.q8(new Nexmark(env, meter, true));
            case "q11" -> Windows.q11(new Nexmark(env, meter, true));
            case "q20" -> Joins.q20(new Nexmark(env, meter, false));
            case "stateful" -> Stateful.define(env, meter, Long.parseLong(s.get("--keys")), Integer.parseInt(s.get("--size")), Long.parseLong(s.get("--fill")));
            case "kafka" -> KafkaToKafka.define(env, s.get("--broker"), s.get("--from"), s.get("--to"));
            default -> throw new IllegalArgumentException("there is no job " + args[0]);
        }
        try {
            env.execute();
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1); // the meter's thread would keep the process alive
        }
    }
}
