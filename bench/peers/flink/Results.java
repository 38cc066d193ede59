import java.io.Serializable;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** A sink that adds each result to a digest, as bench/internal/workload/digest.go does. */
final class Results<T> implements Sink<T> {
    private static final long STRETCH_MILLIS = 10_000, HASH_BITS = -1L << 24;

    interface Adder<T> extends Serializable {
        void add(T result, Tally to);
    }

    record Tally(Meter meter, Meter.Digest digest) {
        void add(long millis, long row) { digest.add((millis - Events.START_MILLIS) / STRETCH_MILLIS, Events.mix(row) & HASH_BITS); }

        /** Times a window's result from when the event was due that let the watermark pass its end. */
        void time(long endMillis) {
            Meter.Phase phase = meter.phase;
            if (phase.rate() > 0) {
                meter.arrived(phase.dueNanos(Events.numberAt(endMillis + Events.DISORDER_MILLIS)));
            }
        }
    }

    private final String meterDir;
    private final Adder<T> adder;

    Results(String meterDir, Adder<T> adder) {
        this.meterDir = meterDir;
        this.adder = adder;
    }

    @Override public SinkWriter<T> createWriter(WriterInitContext context) {
        Meter meter = Meter.of(meterDir);
        Tally tally = new Tally(meter, meter.newDigest());
        return new SinkWriter<>() {
            @Override public void write(T result, Context context) { adder.add(result, tally); }

            @Override public void flush(boolean endOfInput) { }

            @Override public void close() { }
        };
    }

    static long with(long row, long field) { return (row + field) * 0x9e3779b97f4a7c15L; }

    static long with(long row, String field) { return with(row, field.length() << 16 | field.charAt(0) << 8 | field.charAt(field.length() - 1)); }

    static long of(long first, long second) { return with(with(0, first), second); }

    static long of(Events.Bid b) { return with(with(with(of(b.auction, b.bidder), b.price), b.millis), b.extra); }

    static long of(Events.Bid b, Events.Auction a) {
        long row = with(with(of(b), b.channel), b.url);
        row = with(with(with(with(row, a.item), a.description), a.initialBid), a.reserve);
        return with(with(with(with(with(row, a.millis), a.expires), a.seller), a.category), a.extra);
    }
}
