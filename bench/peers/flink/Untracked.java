import java.util.HashMap;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.ParallelSourceFunction;
import org.apache.flink.util.Collector;

/** The peers of the tracked word count and relay, for a mini cluster. Flink acks nothing; the sinks count. */
public class Untracked {
    /** About the most records that carry their due time, since timing one costs more than relaying it. */
    private static final long TIMED_PER_SECOND = 10_000;

    static String[] lines;
    static Meter meter;

    static class Lines implements ParallelSourceFunction<Tuple2<String, Long>> {
        private volatile boolean running = true;

        @Override public void run(SourceContext<Tuple2<String, Long>> out) {
            Meter.Phase phase = null;
            for (long sent = 0; running; ) {
                if (phase != meter.phase) {
                    phase = meter.phase;
                    sent = 0;
                }
                long rate = phase.rate(), start = phase.startNanos();
                long due = rate == 0 ? Long.MAX_VALUE : rate < 0 ? 0 : (System.nanoTime() - start) * rate / 1_000_000_000L + 1;
                if (due <= sent) {
                    LockSupport.parkNanos(rate < 0 ? 10_000_000 : 100_000);
                }
                synchronized (out.getCheckpointLock()) {
                    for (long end = Math.min(due, sent + 100); sent < end; sent++) {
                        meter.emitted.add();
                        boolean isTimed = rate > 0 && sent % (1 + rate / TIMED_PER_SECOND) == 0;
                        out.collect(Tuple2.of(lines[(int) (sent % lines.length)], isTimed ? start + sent * 1_000_000_000L / rate : 0));
                    }
                }
            }
        }

        @Override public void cancel() { running = false; }
    }

    static class Split implements FlatMapFunction<Tuple2<String, Long>, String> {
        @Override public void flatMap(Tuple2<String, Long> in, Collector<String> out) {
            WordCount.split(in.f0, out);
        }
    }

    abstract static class Sink<T> extends RichSinkFunction<T> {
        private transient Meter.Count seen;

        @Override public void open(OpenContext context) { seen = meter.newSink(); }

        void saw() {
            if (seen.getPlain() == 0) {
                meter.markFirst();
            }
            seen.add();
        }
    }

    /** Counts in a plain map, as the Storm bolt does: keyed state would cost Flink more. */
    static class Count extends Sink<String> {
        private final HashMap<String, long[]> counts = new HashMap<>();

        @Override public void invoke(String word, Context context) {
            counts.computeIfAbsent(word, w -> new long[1])[0]++;
            saw();
        }
    }

    static class Drop extends Sink<Tuple2<String, Long>> {
        @Override public void invoke(Tuple2<String, Long> in, Context context) {
            meter.arrived(in.f1);
            saw();
        }
    }

    static void define(StreamExecutionEnvironment env, String job, String meterDir, String[] input) {
        lines = input;
        meter = Meter.of(meterDir);
        DataStream<Tuple2<String, Long>> source = env.addSource(new Lines()).setParallelism(1).rebalance();
        if (job.equals("wordcount")) {
            source.flatMap(new Split()).keyBy(word -> word, Types.STRING).addSink(new Count());
        } else {
            source.map(in -> in).returns(Types.TUPLE(Types.STRING, Types.LONG)).rebalance().addSink(new Drop());
        }
    }
}
