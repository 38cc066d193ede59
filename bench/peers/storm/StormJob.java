import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.StormSubmitter;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Usage: StormJob NAME wordcount|relay INPUT METER-DIR CONFIG-JSON. */
public class StormJob {
    private static final String METER_DIR = "bench.meter.dir";

    static class Lines extends BaseRichSpout {
        private final ArrayList<String> lines;
        private transient SpoutOutputCollector out;
        private transient Meter meter;
        private transient Meter.Phase phase;
        private transient long sent;

        Lines(List<String> lines) { this.lines = new ArrayList<>(lines); }

        @Override public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
            out = collector;
            meter = Meter.of((String) conf.get(METER_DIR));
        }

        @Override public void nextTuple() {
            if (phase != meter.phase) {
                phase = meter.phase;
                sent = 0;
            }
            long rate = phase.rate(), due = rate > 0 ? phase.startNanos() + sent * 1_000_000_000L / rate : 0;
            if (rate == 0 || rate > 0 && due <= System.nanoTime()) {
                meter.emitted.add();
                out.emit(new Values(lines.get((int) (sent++ % lines.size()))), due);
            }
        }

        @Override public void ack(Object due) {
            if (meter.acked.getPlain() == 0) {
                meter.markFirst();
            }
            meter.acked.add();
            meter.arrived((Long) due);
        }

        @Override public void fail(Object due) { meter.failed.add(); }

        @Override public void declareOutputFields(OutputFieldsDeclarer d) { d.declare(new Fields("line")); }
    }

    static class Split extends BaseBasicBolt {
        @Override public void execute(Tuple in, BasicOutputCollector out) {
            String line = in.getString(0);
            for (int from = 0, to; from < line.length(); from = to + 1) {
                to = line.indexOf(' ', from);
                to = to < 0 ? line.length() : to;
                out.emit(new Values(line.substring(from, to)));
            }
        }

        @Override public void declareOutputFields(OutputFieldsDeclarer d) { d.declare(new Fields("word")); }
    }

    static class Relay extends BaseBasicBolt {
        @Override public void execute(Tuple in, BasicOutputCollector out) { out.emit(new Values(in.getString(0))); }

        @Override public void declareOutputFields(OutputFieldsDeclarer d) { d.declare(new Fields("line")); }
    }

    static class Drop extends BaseBasicBolt {
        transient Meter.Count seen;

        @Override public void prepare(Map<String, Object> conf, TopologyContext context) {
            seen = Meter.of((String) conf.get(METER_DIR)).newSink();
        }

        @Override public void execute(Tuple in, BasicOutputCollector out) { seen.add(); }

        @Override public void declareOutputFields(OutputFieldsDeclarer d) { }
    }

    static class Count extends Drop {
        private final HashMap<String, long[]> counts = new HashMap<>();

        @Override public void execute(Tuple in, BasicOutputCollector out) {
            counts.computeIfAbsent(in.getString(0), w -> new long[1])[0]++;
            seen.add();
        }
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Exception {
        TopologyBuilder b = new TopologyBuilder();
        b.setSpout("lines", new Lines(Files.readAllLines(Path.of(args[2]))));
        if (args[1].equals("wordcount")) {
            b.setBolt("split", new Split(), 2).shuffleGrouping("lines");
            b.setBolt("count", new Count(), 2).fieldsGrouping("split", new Fields("word"));
        } else {
            b.setBolt("relay", new Relay(), 2).shuffleGrouping("lines");
            b.setBolt("drop", new Drop(), 2).shuffleGrouping("relay");
        }
        Map<String, Object> conf = (Map<String, Object>) JSONValue.parse(args[4]);
        conf.put(METER_DIR, args[3]);
        StormSubmitter.submitTopology(args[0], conf, b.createTopology());
    }
}
