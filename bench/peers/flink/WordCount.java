import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** The peer of examples/wordcount.go: one reader, a shuffle to the splitters, and a count in keyed state for each word. */
final class WordCount {
    /** Like Gale's jobs, it builds no list of the words. */
    static void split(String line, Collector<String> out) {
        for (int from = 0, to; from < line.length(); from = to + 1) {
            to = line.indexOf(' ', from);
            to = to < 0 ? line.length() : to;
            out.collect(line.substring(from, to));
        }
    }

    /** The digest is the sum of each word's length times each count that it reaches, which the runner can work out. */
    static final class Counter extends KeyedProcessFunction<String, String, Void> {
        private final String meterDir;
        private transient ValueState<LongValue> counts;
        private transient Meter.Count seen;
        private transient Meter.Digest digest;

        Counter(String meterDir) { this.meterDir = meterDir; }

        @Override public void open(OpenContext context) {
            counts = getRuntimeContext().getState(new ValueStateDescriptor<>("counts", LongValue.class));
            seen = Meter.of(meterDir).newSink();
            digest = Meter.of(meterDir).newDigest();
        }

        @Override public void processElement(String word, Context context, Collector<Void> out) throws Exception {
            LongValue count = counts.value();
            count = count == null ? new LongValue() : count;
            count.setValue(count.getValue() + 1);
            counts.update(count);
            digest.add(0, word.length() * count.getValue());
            seen.add();
        }
    }

    static void define(StreamExecutionEnvironment env, String meterDir, String[] lines) {
        env.fromSource(new Numbers(meterDir, 0), WatermarkStrategy.noWatermarks(), "numbers").setParallelism(1)
            .map(n -> lines[(int) (n.getValue() % lines.length)], Types.STRING).setParallelism(1)
            .rebalance()
            .flatMap(WordCount::split, Types.STRING)
            .keyBy(word -> word, Types.STRING)
            .process(new Counter(meterDir), Types.VOID);
    }
}
