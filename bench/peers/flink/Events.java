/** The function from an event's number to the event. bench/internal/workload computes the same one, and explains it. */
public final class Events {
    static final long ROUND = 50, START_MILLIS = 1_700_000_000_000L, EVENTS_PER_MILLI = 10, DISORDER_MILLIS = 4000;

    private static final long AUCTIONS_PER_ROUND = 3, FIRST_ID = 1000, FIRST_CATEGORY = 10, CATEGORIES = 5;
    private static final long OPEN_AUCTIONS = 100, ACTIVE_PEOPLE = 1000, ID_LEAD = 10, HOT_EVERY = 100;
    private static final long AUCTION_MILLIS = 2 * OPEN_AUCTIONS * ROUND / AUCTIONS_PER_ROUND / EVENTS_PER_MILLI;
    private static final int POOL = 1024, HOT_CHANNELS = 4, COLD_CHANNELS = 10_000;

    private static final String[] STATES = {"AZ", "CA", "ID", "OR", "WA", "WY"},
        NAMES = texts(1, 99, 9, 14),
        EMAILS = texts(2, POOL, 11, 15),
        CARDS = texts(3, POOL, 19, 19),
        CITIES = texts(4, 10, 4, 13),
        PERSON_EXTRAS = texts(5, POOL, 111, 166),
        ITEMS = texts(6, POOL, 3, 19),
        DESCRIPTIONS = texts(7, POOL, 3, 99),
        AUCTION_EXTRAS = texts(8, POOL, 312, 467),
        CHANNELS = texts(9, HOT_CHANNELS + COLD_CHANNELS, 6, 12),
        URLS = texts(10, HOT_CHANNELS + COLD_CHANNELS, 52, 76),
        BID_EXTRAS = texts(11, POOL, 54, 81);
    private static final long[] PRICE_STEPS = geometricPrices();

    public static final class Person {
        public long id, millis;
        public String name, email, card, city, state, extra;

        /** Makes this event n, so that one object can serve for all. */
        Person become(long n) {
            long a = mix(2 * n), b = mix(2 * n + 1);
            id = FIRST_ID + n / ROUND;
            name = NAMES[pick(a, 0, NAMES.length)];
            email = EMAILS[pick(a, 1, POOL)];
            card = CARDS[pick(a, 2, POOL)];
            city = CITIES[pick(a, 3, CITIES.length)];
            state = STATES[pick(b, 0, STATES.length)];
            millis = millisOf(n);
            extra = PERSON_EXTRAS[pick(b, 1, POOL)];
            return this;
        }
    }

    public static final class Auction {
        public long id, initialBid, reserve, millis, expires, seller, category;
        public String item, description, extra;

        Auction become(long n) {
            long a = mix(2 * n), b = mix(2 * n + 1), c = mix(a);
            id = FIRST_ID + n / ROUND * AUCTIONS_PER_ROUND + n % ROUND - 1;
            item = ITEMS[pick(a, 2, POOL)];
            description = DESCRIPTIONS[pick(a, 3, POOL)];
            initialBid = priceFrom(b);
            reserve = initialBid + priceFrom(c);
            millis = millisOf(n);
            expires = millis + 1 + pick(b, 2, AUCTION_MILLIS);
            seller = FIRST_ID + ((a & 3) == 0 ? activePerson(n, a, 1) : n / ROUND / HOT_EVERY * HOT_EVERY);
            category = FIRST_CATEGORY + pick(b, 3, CATEGORIES);
            extra = AUCTION_EXTRAS[pick(c, 2, POOL)];
            return this;
        }
    }

    public static final class Bid {
        public long auction, bidder, price, millis;
        public String channel, url, extra;

        Bid become(long n) {
            long a = mix(2 * n), b = mix(2 * n + 1);
            long latest = n / ROUND * AUCTIONS_PER_ROUND + AUCTIONS_PER_ROUND - 1, oldest = Math.max(latest - OPEN_AUCTIONS, 0);
            auction = FIRST_ID + ((a & 1) == 0 ? oldest + pick(a, 1, latest - oldest + 1 + ID_LEAD) : latest / HOT_EVERY * HOT_EVERY);
            bidder = FIRST_ID + ((a & 6) == 0 ? activePerson(n, a, 2) : n / ROUND / HOT_EVERY * HOT_EVERY + 1);
            price = priceFrom(b);
            int index = (a & 8) == 0 ? HOT_CHANNELS + pick(a, 3, COLD_CHANNELS) : pick(a, 3, HOT_CHANNELS);
            channel = CHANNELS[index];
            url = URLS[index];
            millis = millisOf(n);
            extra = BID_EXTRAS[pick(b, 2, POOL)];
            return this;
        }

        Bid copy() {
            Bid copy = new Bid();
            copy.auction = auction;
            copy.bidder = bidder;
            copy.price = price;
            copy.millis = millis;
            copy.channel = channel;
            copy.url = url;
            copy.extra = extra;
            return copy;
        }
    }

    static boolean isPerson(long n) { return n % ROUND == 0; }

    static boolean isAuction(long n) { return !isPerson(n) && !isBid(n); }

    static boolean isBid(long n) { return n % ROUND > AUCTIONS_PER_ROUND; }

    static long millisOf(long n) { return START_MILLIS + n / EVENTS_PER_MILLI; }

    static long numberAt(long millis) { return (millis - START_MILLIS) * EVENTS_PER_MILLI; }

    static long mix(long x) {
        x = (x + 1) * 0x9e3779b97f4a7c15L;
        x = (x ^ x >>> 30) * 0xbf58476d1ce4e5b9L;
        x = (x ^ x >>> 27) * 0x94d049bb133111ebL;
        return x ^ x >>> 31;
    }

    private static int pick(long random, int quarter, long bound) { return (int) ((random >>> 16 * quarter & 0xffff) * bound >> 16); }

    private static long activePerson(long n, long random, int quarter) {
        long people = n / ROUND + 1, active = Math.min(people, ACTIVE_PEOPLE);
        return people - active + pick(random, quarter, active + ID_LEAD);
    }

    private static long priceFrom(long random) {
        int step = pick(random, 0, POOL);
        return PRICE_STEPS[step] + pick(random, 1, PRICE_STEPS[step + 1] - PRICE_STEPS[step]);
    }

    private static String[] texts(long seed, int count, int shortest, int longest) {
        String[] pool = new String[count];
        for (int i = 0; i < count; i++) {
            long random = mix((seed << 32) + i);
            char[] letters = new char[shortest + pick(random, 0, longest - shortest + 1)];
            for (int j = 0; j < letters.length; j++) {
                random = mix(random);
                letters[j] = (char) ('a' + pick(random, 0, 26));
            }
            pool[i] = new String(letters);
        }
        return pool;
    }

    private static long[] geometricPrices() {
        long[] steps = new long[POOL + 1];
        double price = 100;
        for (int i = 0; i < steps.length; i++) {
            steps[i] = (long) price;
            price *= 1.013583;
        }
        return steps;
    }
}
