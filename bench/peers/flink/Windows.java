import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.triggers.EventTimeTrigger;
import org.apache.flink.streaming.api.windowing.triggers.Trigger;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** The queries with windows. Each folds before the shuffle, and reduces incrementally after it. */
public final class Windows {
    static final long WINDOW = 10_000, SLIDE = 2000;

    private static TumblingEventTimeWindows tumbling(long millis) { return TumblingEventTimeWindows.of(Duration.ofMillis(millis)); }

    private static long endOf(long millis, long length) { return millis - millis % length + length; }

    public static final class Count {
        public long auction, bids, end;

        static Count of(long auction, long bids, long end) {
            Count count = new Count();
            count.auction = auction;
            count.bids = bids;
            count.end = end;
            return count;
        }
    }

    /** The auctions that share the most bids. */
    public static final class Hottest {
        public long bids, end;
        public List<Long> auctions = new ArrayList<>();

        void add(long auction, long itsBids, long windowEnd) {
            if (itsBids > bids) {
                bids = itsBids;
                auctions.clear();
            }
            if (itsBids == bids) {
                auctions.add(auction);
            }
            end = windowEnd;
        }
    }

    static void q5(Nexmark in) {
        TypeInformation<Count> countType = Types.POJO(Count.class);
        WindowFunction<Count, Count, Long, TimeWindow> stamp =
            (auction, window, total, out) -> out.collect(Count.of(auction, total.iterator().next().bids, window.getEnd()));
        DataStream<Hottest> hottest = in.bids()
            .transform("fold", countType, new Fold<Events.Bid, Count>(SLIDE, bid -> bid.auction, bid -> Count.of(bid.auction, 0, 0), (count, bid) -> count.bids++))
            .keyBy(count -> count.auction, Types.LONG)
            .window(SlidingEventTimeWindows.of(Duration.ofMillis(WINDOW), Duration.ofMillis(SLIDE)))
            .reduce((a, b) -> Count.of(a.auction, a.bids + b.bids, 0), stamp, countType) // five windows share a, so it must not change
            .transform("fold", Types.POJO(Hottest.class),
                new Fold<Count, Hottest>(SLIDE, count -> 0, count -> new Hottest(), (best, count) -> best.add(count.auction, count.bids, count.end)))
            .windowAll(tumbling(SLIDE))
            .reduce((a, b) -> {
                b.auctions.forEach(auction -> a.add(auction, b.bids, b.end));
                return a;
            });
        in.sink(hottest, (best, to) -> {
            best.auctions.forEach(auction -> to.add(best.end, Results.of(auction, best.bids)));
            to.time(best.end);
        });
    }

    /** The bids that share the highest price. */
    public static final class Highest {
        public long price;
        public List<Events.Bid> bids = new ArrayList<>();

        void add(Events.Bid bid) {
            if (bid.price > price) {
                price = bid.price;
                bids.clear();
            }
            if (bid.price == price) {
                bids.add(bid.copy());
            }
        }
    }

    static void q7(Nexmark in) {
        DataStream<Highest> highest = in.bids()
            .transform("fold", Types.POJO(Highest.class), new Fold<Events.Bid, Highest>(WINDOW, bid -> 0, bid -> new Highest(), Highest::add))
            .windowAll(tumbling(WINDOW))
            .reduce((a, b) -> {
                b.bids.forEach(a::add);
                return a;
            });
        in.sink(highest, (best, to) -> best.bids.forEach(bid -> to.add(endOf(bid.millis, WINDOW), Results.of(bid))));
    }

    /** What a window has seen of one person: the name if the person joined in it, and whether the person sold in it. */
    public static final class Seller {
        public long id, millis;
        public String name;
        public boolean hasSold;

        Seller add(Seller other) {
            id = other.id;
            millis = other.millis;
            name = name == null ? other.name : name;
            hasSold |= other.hasSold;
            return this;
        }
    }

    static void q8(Nexmark in) {
        TypeInformation<Seller> type = Types.POJO(Seller.class);
        DataStream<Seller> sellers = in.numbers
            .flatMap((LongValue number, Collector<Seller> out) -> {
                long n = number.getValue();
                if (Events.isBid(n)) {
                    return;
                }
                Seller seller = new Seller();
                seller.millis = Events.millisOf(n);
                if (Events.isPerson(n)) {
                    Events.Person person = new Events.Person().become(n);
                    seller.id = person.id;
                    seller.name = person.name;
                } else {
                    seller.id = new Events.Auction().become(n).seller;
                    seller.hasSold = true;
                }
                out.collect(seller);
            }, type)
            .transform("fold", type, new Fold<Seller, Seller>(WINDOW, seller -> seller.id, seller -> new Seller(), Seller::add))
            .keyBy(seller -> seller.id, Types.LONG)
            .window(tumbling(WINDOW))
            .reduce(Seller::add)
            .filter(seller -> seller.hasSold && seller.name != null);
        in.sink(sellers, (seller, to) -> {
            long end = endOf(seller.millis, WINDOW);
            to.add(end, Results.with(Results.with(Results.with(0, seller.id), seller.name), end - WINDOW));
        });
    }

    public static final class Session {
        public long bidder, bids, first = Long.MAX_VALUE, last;

        Session add(long itsBidder, long itsBids, long itsFirst, long itsLast) {
            bidder = itsBidder;
            bids += itsBids;
            first = Math.min(first, itsFirst);
            last = Math.max(last, itsLast);
            return this;
        }
    }

    /** Session windows for bids that are already folded. A pane is no longer than the gap, so its bids are of one session. */
    static final class FoldedSessions extends MergingWindowAssigner<Object, TimeWindow> {
        @Override public Collection<TimeWindow> assignWindows(Object element, long millis, WindowAssignerContext context) {
            Session part = (Session) element;
            return List.of(new TimeWindow(part.first, part.last + WINDOW));
        }

        @Override public void mergeWindows(Collection<TimeWindow> windows, MergeCallback<TimeWindow> callback) { TimeWindow.mergeWindows(windows, callback); }

        @Override public Trigger<Object, TimeWindow> getDefaultTrigger() { return EventTimeTrigger.create(); }

        @Override public TypeSerializer<TimeWindow> getWindowSerializer(ExecutionConfig config) { return new TimeWindow.Serializer(); }

        @Override public boolean isEventTime() { return true; }
    }

    static void q11(Nexmark in) {
        DataStream<Session> sessions = in.bids()
            .transform("fold", Types.POJO(Session.class),
                new Fold<Events.Bid, Session>(WINDOW, bid -> bid.bidder, bid -> new Session(), (part, bid) -> part.add(bid.bidder, 1, bid.millis, bid.millis)))
            .keyBy(part -> part.bidder, Types.LONG)
            .window(new FoldedSessions())
            .reduce((a, b) -> a.add(b.bidder, b.bids, b.first, b.last));
        in.sink(sessions, (s, to) -> to.add(s.last + WINDOW, Results.with(Results.with(Results.of(s.bidder, s.bids), s.first), s.last + WINDOW)));
    }

    public static final class Word {
        public String text;
        public long count, end;

        static Word of(String text, long count, long end) {
            Word word = new Word();
            word.text = text;
            word.count = count;
            word.end = end;
            return word;
        }
    }

    /** The word count as a stream. */
    static void words(Nexmark in, String[] lines) {
        TypeInformation<Word> type = Types.POJO(Word.class);
        WindowFunction<Word, Word, String, TimeWindow> stamp =
            (text, window, total, out) -> out.collect(Word.of(text, total.iterator().next().count, window.getEnd()));
        DataStream<Word> counts = in.numbers
            .flatMap((LongValue n, Collector<String> out) -> WordCount.split(lines[(int) (n.getValue() % lines.length)], out), Types.STRING)
            .transform("fold", type, new Fold<String, Word>(WINDOW, text -> text, text -> Word.of(text, 0, 0), (word, text) -> word.count++))
            .keyBy(word -> word.text, Types.STRING)
            .window(tumbling(WINDOW))
            .reduce((a, b) -> Word.of(a.text, a.count + b.count, 0), stamp, type);
        in.sink(counts, (word, to) -> to.add(word.end, Results.with(Results.with(0, word.text), word.count)));
    }
}
