import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** The joins with no window. One side has each key once, so the other side is kept only until that has come. */
public final class Joins {
    private static final long WANTED_CATEGORY = 10;

    abstract static class OneToMany<ONE, MANY> extends KeyedCoProcessFunction<Long, ONE, MANY, Tuple2<ONE, MANY>> {
        private final TypeInformation<ONE> oneType;
        private final TypeInformation<MANY> manyType;
        private final Tuple2<ONE, MANY> pair = new Tuple2<>();
        private transient ValueState<ONE> kept;
        private transient ListState<MANY> waiting;

        OneToMany(Class<ONE> one, Class<MANY> many) {
            oneType = Types.POJO(one);
            manyType = Types.POJO(many);
        }

        abstract boolean isWanted(ONE one);

        @Override public void open(OpenContext context) {
            kept = getRuntimeContext().getState(new ValueStateDescriptor<>("kept", oneType));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", manyType));
        }

        @Override public void processElement1(ONE one, Context context, Collector<Tuple2<ONE, MANY>> out) throws Exception {
            kept.update(one);
            boolean anyWaited = false;
            for (MANY many : waiting.get()) {
                emit(one, many, out);
                anyWaited = true;
            }
            if (anyWaited) {
                waiting.clear();
            }
        }

        @Override public void processElement2(MANY many, Context context, Collector<Tuple2<ONE, MANY>> out) throws Exception {
            ONE one = kept.value();
            if (one == null) {
                waiting.add(many);
            } else {
                emit(one, many, out);
            }
        }

        private void emit(ONE one, MANY many, Collector<Tuple2<ONE, MANY>> out) {
            if (isWanted(one)) {
                pair.setFields(one, many);
                out.collect(pair);
            }
        }

        TypeInformation<Tuple2<ONE, MANY>> pairType() { return Types.TUPLE(oneType, manyType); }
    }

    public static final class Local {
        public long id;
        public String name, city, state;
    }

    public static final class Item {
        public long id, seller, millis;
    }

    static final class LocalItems extends OneToMany<Local, Item> {
        LocalItems() { super(Local.class, Item.class); }

        @Override boolean isWanted(Local local) { return true; }
    }

    static void q3(Nexmark in) {
        // One function picks out the people and the auctions, so that the bids pass only through that.
        DataStream<LongValue> others = in.numbers.filter(n -> !Events.isBid(n.getValue()));
        DataStream<Local> locals = others.flatMap((LongValue n, Collector<Local> out) -> {
            Events.Person person = Events.isPerson(n.getValue()) ? new Events.Person().become(n.getValue()) : null;
            if (person != null && (person.state.equals("OR") || person.state.equals("ID") || person.state.equals("CA"))) {
                Local local = new Local();
                local.id = person.id;
                local.name = person.name;
                local.city = person.city;
                local.state = person.state;
                out.collect(local);
            }
        }, Types.POJO(Local.class));
        DataStream<Item> items = others.flatMap((LongValue n, Collector<Item> out) -> {
            Events.Auction auction = Events.isAuction(n.getValue()) ? new Events.Auction().become(n.getValue()) : null;
            if (auction != null && auction.category == WANTED_CATEGORY) {
                Item item = new Item();
                item.id = auction.id;
                item.seller = auction.seller;
                item.millis = auction.millis;
                out.collect(item);
            }
        }, Types.POJO(Item.class));
        LocalItems join = new LocalItems();
        in.sink(locals.connect(items).keyBy(local -> local.id, item -> item.seller, Types.LONG).process(join, join.pairType()), (pair, to) -> {
            long row = Results.with(Results.with(Results.with(0, pair.f0.name), pair.f0.city), pair.f0.state);
            to.add(pair.f1.millis, Results.with(row, pair.f1.id));
        });
    }

    /** An auction's id, and the auction if it is wanted. The others are sent too, so that their bids need not be kept. */
    public static final class Lot {
        public long id;
        public Events.Auction wanted;
    }

    static final class BidsWithAuctions extends OneToMany<Lot, Events.Bid> {
        BidsWithAuctions() { super(Lot.class, Events.Bid.class); }

        @Override boolean isWanted(Lot lot) { return lot.wanted != null; }
    }

    static void q20(Nexmark in) {
        DataStream<Lot> lots = in.numbers.flatMap((LongValue n, Collector<Lot> out) -> {
            if (Events.isAuction(n.getValue())) {
                Events.Auction auction = new Events.Auction().become(n.getValue());
                Lot lot = new Lot();
                lot.id = auction.id;
                lot.wanted = auction.category == WANTED_CATEGORY ? auction : null;
                out.collect(lot);
            }
        }, Types.POJO(Lot.class));
        BidsWithAuctions join = new BidsWithAuctions();
        in.sink(lots.connect(in.bids()).keyBy(lot -> lot.id, bid -> bid.auction, Types.LONG).process(join, join.pairType()),
            (pair, to) -> to.add(pair.f1.millis, Results.of(pair.f1, pair.f0.wanted)));
    }
}
