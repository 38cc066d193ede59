import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** The streams of numbers and of bids, and the two queries that keep no state. */
final class Nexmark {
    private static final long EURO_THOUSANDTHS = 908, WATCHED_EVERY = 123;

    final String meterDir;
    final DataStream<LongValue> numbers;

    Nexmark(StreamExecutionEnvironment env, String meterDir, boolean isTimed) {
        WatermarkStrategy<LongValue> marks = isTimed
            ? WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofMillis(Events.DISORDER_MILLIS))
            : WatermarkStrategy.noWatermarks();
        this.meterDir = meterDir;
        this.numbers = env.fromSource(new Numbers(meterDir, 0), marks, "numbers");
    }

    // Each task has its own copy of a function, and so of the one event that it reuses.
    DataStream<Events.Bid> bids() {
        Events.Bid[] reused = new Events.Bid[1];
        return numbers.flatMap((LongValue n, Collector<Events.Bid> out) -> {
            if (Events.isBid(n.getValue())) {
                reused[0] = reused[0] == null ? new Events.Bid() : reused[0];
                out.collect(reused[0].become(n.getValue()));
            }
        }, Types.POJO(Events.Bid.class));
    }

    <T> void sink(DataStream<T> results, Results.Adder<T> adder) {
        results.sinkTo(new Results<>(meterDir, adder)).setParallelism(results.getParallelism());
    }

    void q1() {
        DataStream<Events.Bid> converted = bids().map(bid -> {
            bid.price *= EURO_THOUSANDTHS;
            return bid;
        });
        sink(converted, (bid, to) -> to.add(bid.millis, Results.of(bid)));
    }

    void q2() {
        sink(bids().filter(bid -> bid.auction % WATCHED_EVERY == 0), (bid, to) -> to.add(bid.millis, Results.of(bid.auction, bid.price)));
    }
}
