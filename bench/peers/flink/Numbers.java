import java.nio.ByteBuffer;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.*;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.types.LongValue;

/** A source of event numbers, at the rate that the meter asks for. Its tasks take the rounds in turn. Positions are checkpointed. */
public final class Numbers implements Source<LongValue, Numbers.Position, Numbers.Position> {
    private final String meterDir;
    private final long fill;

    /** The numbers below fill are emitted at full speed, whatever the meter asks. */
    Numbers(String meterDir, long fill) {
        this.meterDir = meterDir;
        this.fill = fill;
    }

    public record Position(long next) implements SourceSplit {
        @Override public String splitId() { return "position"; }
    }

    private final class Reader implements SourceReader<LongValue, Position> {
        private final Meter meter = Meter.of(meterDir);
        private final Meter.Progress progress = meter.newSource();
        private final LongValue number = new LongValue();
        private final TreeMap<Long, Long> atCheckpoint = new TreeMap<>();
        private final long skip;
        private long next, committed, sent;
        private Meter.Phase phase;

        Reader(SourceReaderContext context) {
            next = context.getIndexOfSubtask() * Events.ROUND;
            skip = (context.currentParallelism() - 1) * Events.ROUND;
        }

        /** Emits a round at a time, which spares most of the trips through the mailbox. */
        @Override public InputStatus pollNext(ReaderOutput<LongValue> out) {
            if (!isDue()) {
                return InputStatus.NOTHING_AVAILABLE;
            }
            for (long n = next; n < next + Events.ROUND; n++) {
                number.setValue(n);
                out.collect(number, Events.millisOf(n));
            }
            next += Events.ROUND + skip;
            progress.next = next;
            return InputStatus.MORE_AVAILABLE;
        }

        private boolean isDue() {
            if (phase != meter.phase) {
                phase = meter.phase;
                sent = 0;
            }
            if (phase.rate() == 0 || next < fill) {
                return true;
            }
            if (phase.rate() < 0) {
                return false;
            }
            if (phase.from() > 0) {
                return next < phase.from() || phase.dueNanos(next) <= System.nanoTime();
            }
            // With no event named, the rate counts from where this task is, as it must after a restore.
            boolean isDue = phase.startNanos() + sent * 1e9 / phase.rate() <= System.nanoTime();
            sent += isDue ? Events.ROUND + skip : 0;
            return isDue;
        }

        @Override public CompletableFuture<Void> isAvailable() {
            return new CompletableFuture<Void>().completeOnTimeout(null, 200, TimeUnit.MICROSECONDS);
        }

        @Override public List<Position> snapshotState(long checkpoint) {
            atCheckpoint.put(checkpoint, next);
            return List.of(new Position(next));
        }

        @Override public void notifyCheckpointComplete(long checkpoint) {
            progress.settled = committed;
            committed = atCheckpoint.getOrDefault(checkpoint, committed);
            atCheckpoint.headMap(checkpoint, true).clear();
        }

        @Override public void addSplits(List<Position> restored) { next = restored.get(0).next(); }

        @Override public void start() { }

        @Override public void notifyNoMoreSplits() { }

        @Override public void close() { }
    }

    /** Each reader knows its own share, so there is nothing to assign. */
    private static final class Idle implements SplitEnumerator<Position, Position> {
        @Override public void start() { }

        @Override public void handleSplitRequest(int task, String host) { }

        @Override public void addSplitsBack(List<Position> splits, int task) { }

        @Override public void addReader(int task) { }

        @Override public Position snapshotState(long checkpoint) { return new Position(0); }

        @Override public void close() { }
    }

    private static final class Serializer implements SimpleVersionedSerializer<Position> {
        @Override public int getVersion() { return 1; }

        @Override public byte[] serialize(Position position) { return ByteBuffer.allocate(Long.BYTES).putLong(position.next()).array(); }

        @Override public Position deserialize(int version, byte[] bytes) { return new Position(ByteBuffer.wrap(bytes).getLong()); }
    }

    @Override public Boundedness getBoundedness() { return Boundedness.CONTINUOUS_UNBOUNDED; }

    @Override public SourceReader<LongValue, Position> createReader(SourceReaderContext context) { return new Reader(context); }

    @Override public SplitEnumerator<Position, Position> createEnumerator(SplitEnumeratorContext<Position> context) { return new Idle(); }

    @Override public SplitEnumerator<Position, Position> restoreEnumerator(SplitEnumeratorContext<Position> context, Position stored) { return new Idle(); }

    @Override public SimpleVersionedSerializer<Position> getSplitSerializer() { return new Serializer(); }

    @Override public SimpleVersionedSerializer<Position> getEnumeratorCheckpointSerializer() { return new Serializer(); }
}
