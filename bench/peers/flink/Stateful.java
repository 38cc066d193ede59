import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** The peer of bench/jobs/stateful.go, which explains the check and the files. It is spared that job's relay. */
public final class Stateful {
    public static final class Tally {
        public long count;
        public byte[] data;
    }

    static final class Tallier extends KeyedProcessFunction<Long, LongValue, Void> {
        private final String meterDir;
        private final long keys;
        private final int size;
        private transient ValueState<Tally> tallies;
        private transient Meter meter;
        private transient Meter.Count seen;

        Tallier(String meterDir, long keys, int size) {
            this.meterDir = meterDir;
            this.keys = keys;
            this.size = size;
        }

        @Override public void open(OpenContext context) {
            tallies = getRuntimeContext().getState(new ValueStateDescriptor<>("tallies", Types.POJO(Tally.class)));
            meter = Meter.of(meterDir);
            seen = meter.newSink();
        }

        @Override public void processElement(LongValue in, Context context, Collector<Void> out) throws Exception {
            long number = in.getValue();
            Tally kept = tallies.value();
            kept = kept == null ? new Tally() : kept;
            if (kept.count != number / keys || kept.count > 0 && ByteBuffer.wrap(kept.data).getLong(size - Long.BYTES) != number - keys) {
                Files.writeString(meter.dir.resolve("wrong"), "record " + number + " found a count of " + kept.count);
                return;
            }
            ByteBuffer data = ByteBuffer.allocate(size);
            while (data.remaining() > Long.BYTES) {
                data.putLong(ThreadLocalRandom.current().nextLong());
            }
            kept.count++;
            kept.data = data.putLong(number).array();
            tallies.update(kept);
            seen.add();
            if (seen.getPlain() == 1) {
                Files.writeString(meter.dir.resolve("first-" + getRuntimeContext().getTaskInfo().getIndexOfThisSubtask()), Meter.wallNanos() + "\n");
            }
        }
    }

    static void define(StreamExecutionEnvironment env, String meterDir, long keys, int size, long fill) {
        env.fromSource(new Numbers(meterDir, fill), WatermarkStrategy.noWatermarks(), "numbers").setParallelism(1)
            .keyBy(n -> n.getValue() % keys, Types.LONG)
            .process(new Tallier(meterDir, keys, size), Types.VOID);
    }
}
