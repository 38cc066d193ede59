import java.io.Serializable;
import java.util.HashMap;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Folds records by key and pane before the shuffle, as Flink SQL's local aggregation does and the DataStream API does not.
 * It passes its totals on before each barrier, and before a watermark that could close their pane, so it needs no state.
 */
final class Fold<IN, TOTAL> extends AbstractStreamOperator<TOTAL> implements OneInputStreamOperator<IN, TOTAL> {
    interface Key<IN> extends Serializable {
        Object of(IN record);
    }

    interface Start<IN, TOTAL> extends Serializable {
        TOTAL forKeyOf(IN record);
    }

    interface Add<IN, TOTAL> extends Serializable {
        void to(TOTAL total, IN record);
    }

    private final long paneMillis;
    private final Key<IN> key;
    private final Start<IN, TOTAL> start;
    private final Add<IN, TOTAL> add;
    private final HashMap<Object, TOTAL> totals = new HashMap<>();
    private long paneEnd;

    Fold(long paneMillis, Key<IN> key, Start<IN, TOTAL> start, Add<IN, TOTAL> add) {
        this.paneMillis = paneMillis;
        this.key = key;
        this.start = start;
        this.add = add;
    }

    @Override public void processElement(StreamRecord<IN> element) {
        long millis = element.getTimestamp();
        if (millis >= paneEnd || millis < paneEnd - paneMillis) {
            flush();
            paneEnd = millis - millis % paneMillis + paneMillis;
        }
        IN record = element.getValue();
        Object recordKey = key.of(record);
        TOTAL total = totals.get(recordKey);
        if (total == null) {
            total = start.forKeyOf(record);
            totals.put(recordKey, total);
        }
        add.to(total, record);
    }

    @Override public void processWatermark(Watermark mark) throws Exception {
        if (mark.getTimestamp() >= paneEnd - 1) {
            flush();
        }
        super.processWatermark(mark);
    }

    @Override public void prepareSnapshotPreBarrier(long checkpoint) { flush(); }

    private void flush() {
        StreamRecord<TOTAL> out = new StreamRecord<>(null);
        for (TOTAL total : totals.values()) {
            output.collect(out.replace(total, paneEnd - 1));
        }
        totals.clear();
    }
}
