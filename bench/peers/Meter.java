import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Instant;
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

    /** What the runner asks for. A rate of 0 is unlimited, and -1 emits nothing. Event `from` is due at fromNanos. */
    record Phase(long number, long rate, long startNanos, long from, long fromNanos) {
        long dueNanos(long event) { return fromNanos + (long) ((event - from) * 1e9 / rate); }
    }

    /** How far one task of a source of events has got. */
    static final class Progress {
        volatile long next, settled;
    }

    /** One task's results: the rows and the sum of their hashes, for each stretch. See bench/internal/workload/digest.go. */
    static final class Digest {
        static final int STRETCHES = 1 << 16;
        final long[] sums = new long[2 * STRETCHES];

        void add(long stretch, long hash) {
            int place = 2 * (int) Math.min(stretch, STRETCHES - 1);
            sums[place]++;
            sums[place + 1] += hash;
        }
    }

    private static Meter shared;

    final Count emitted = new Count(), acked = new Count(), failed = new Count();
    volatile Phase phase = new Phase(0, -1, 0, 0, 0);

    final Path dir;
    private final List<Progress> sources = new CopyOnWriteArrayList<>();
    private final List<Digest> digests = new CopyOnWriteArrayList<>();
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

    Progress newSource() {
        Progress progress = new Progress();
        sources.add(progress);
        return progress;
    }

    Digest newDigest() {
        Digest digest = new Digest();
        digests.add(digest);
        return digest;
    }

    static long wallNanos() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1_000_000_000L + now.getNano();
    }

    void markFirst() { firstMillis = firstMillis == 0 ? System.currentTimeMillis() : firstMillis; }

    /** Latency runs from when a message was due, so a stalled source cannot hide its stall. */
    void arrived(long dueNanos) {
        if (dueNanos != 0 && dueNanos - phase.startNanos() >= 0) {
            recent.recordValue(Math.max(0, System.nanoTime() - dueNanos) / 1000);
        }
    }

    private void writeDigests() throws IOException {
        StringBuilder lines = new StringBuilder();
        for (Digest digest : digests) {
            for (int stretch = 0; stretch < Digest.STRETCHES; stretch++) {
                if (digest.sums[2 * stretch] > 0) {
                    lines.append(stretch + " " + digest.sums[2 * stretch] + " " + Long.toUnsignedString(digest.sums[2 * stretch + 1]) + "\n");
                }
            }
        }
        Files.writeString(dir.resolve(ProcessHandle.current().pid() + ".digest"), lines);
    }

    private void exchange() {
        try {
            latency.add(recent.getIntervalHistogram());
            String[] control = Files.readString(dir.resolve("control")).trim().split(" ");
            if (Long.parseLong(control[0]) != phase.number()) {
                long now = System.nanoTime(), fromNanos = now + Long.parseLong(control[3]) - wallNanos();
                phase = new Phase(Long.parseLong(control[0]), Long.parseLong(control[1]), now, Long.parseLong(control[2]), fromNanos);
                if (phase.rate() < 0) {
                    writeDigests();
                }
                recent.reset();
                latency.reset();
            }
            String figures = String.format("%d %d %d %d %d %d %d %d %d %d", phase.number(), firstMillis, emitted.get(), acked.get(), failed.get(),
                sinks.stream().mapToLong(Count::get).sum(),
                latency.getValueAtPercentile(50), latency.getValueAtPercentile(99), latency.getValueAtPercentile(99.9), latency.getValueAtPercentile(99.99));
            for (Progress source : sources) {
                figures += " " + source.next + " " + source.settled;
            }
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
