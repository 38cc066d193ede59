import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;

/** One process's side of the files that bench/meter.go describes. */
final class Meter {
    /** A count with one writer, which therefore needs no atomic add. The padding keeps two off one cache line. */
    static final class Count extends AtomicLong {
        long p1, p2, p3, p4, p5, p6, p7, p8;

        void add() { setOpaque(getPlain() + 1); }
    }

    /** What the runner asks for. A rate of 0 is unlimited, and -1 emits nothing. */
    record Phase(long number, long rate, long startNanos) { }

    private static Meter shared;

    final Count emitted = new Count(), acked = new Count(), failed = new Count();
    volatile Phase phase = new Phase(0, -1, 0);

    private final Path dir;
    private final List<Count> sinks = new CopyOnWriteArrayList<>();
    private final Recorder recent = new Recorder(3);
    private final Histogram latency = new Histogram(3);
    private volatile long firstMillis;
    private String reported = "";

    static synchronized Meter of(String dir) {
        if (shared == null) {
            shared = new Meter(Path.of(dir));
        }
        return shared;
    }

    private Meter(Path dir) {
        this.dir = dir;
        exchange();
        Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(this::exchange, 100, 100, TimeUnit.MILLISECONDS);
    }

    Count newSink() {
        Count seen = new Count();
        sinks.add(seen);
        return seen;
    }

    void markFirst() { firstMillis = firstMillis == 0 ? System.currentTimeMillis() : firstMillis; }

    /** Latency runs from when a message was due, so a stalled source cannot hide its stall. */
    void arrived(long dueNanos) {
        if (dueNanos != 0 && dueNanos - phase.startNanos() >= 0) {
            recent.recordValue(Math.max(0, System.nanoTime() - dueNanos) / 1000);
        }
    }

    private void exchange() {
        try {
            latency.add(recent.getIntervalHistogram());
            String[] control = Files.readString(dir.resolve("control")).trim().split(" ");
            if (Long.parseLong(control[0]) != phase.number()) {
                phase = new Phase(Long.parseLong(control[0]), Long.parseLong(control[1]), System.nanoTime());
                recent.reset();
                latency.reset();
            }
            String figures = String.format("%d %d %d %d %d %d %d %d %d", phase.number(), firstMillis, emitted.get(), acked.get(), failed.get(),
                sinks.stream().mapToLong(Count::get).sum(),
                latency.getValueAtPercentile(50), latency.getValueAtPercentile(99), latency.getValueAtPercentile(99.9));
            if (!figures.equals(reported)) {
                long pid = ProcessHandle.current().pid();
                Path draft = Files.writeString(dir.resolve(pid + ".draft"), System.currentTimeMillis() + " " + figures + "\n");
                Files.move(draft, dir.resolve(pid + ".meter"), StandardCopyOption.ATOMIC_MOVE);
                reported = figures;
            }
        } catch (IOException e) {
            e.printStackTrace();
        }
    }
}
