import java.io.ByteArrayOutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.*;
import org.apache.storm.testing.TestWordCounter;
import org.apache.storm.testing.TestWordSpout;
import org.apache.storm.thrift.TApplicationException;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** Takes topologies through their lives with Storm's client. Arguments: the leader's host, its port, resources, a scratch folder, a standby's host. */
public class Client {
    static final GlobalStreamId LINES = new GlobalStreamId("lines", "default");
    static final Set<String> WINDOWS = Set.of("600", "10800", "86400", ":all-time");

    static Map<String, Object> conf;
    static Path jar;
    static Nimbus.Iface nimbus;

    public static void main(String[] args) throws Exception {
        conf = Map.of("nimbus.seeds", List.of(args[4]), "nimbus.thrift.port", Integer.parseInt(args[1]), "own.key", "é");
        jar = pack(Path.of(args[2]), Path.of(args[3], "topology.jar"));
        System.setProperty("storm.jar", jar.toString());
        Map<String, Object> full = new HashMap<>(Utils.readStormConfig());
        full.putAll(conf);
        try (NimbusClient client = NimbusClient.Builder.withConf(full).build()) {
            nimbus = announcing(client.getClient());
            inspectCluster(args[0], Integer.parseInt(args[1]));
            refusals();
            StormSubmitter.submitTopology("wc", conf, shellTopology(2));
            String id = nimbus.getTopologySummaryByName("wc").get_id();
            inspectTopology(id);
            inspectStatistics(id);
            download(id);
            logLevels(id);
            change(id);
            uploadByHand();
            largeTopology();
        }
    }

    static void inspectCluster(String host, int port) throws Exception {
        NimbusSummary leader = nimbus.getLeader();
        equal(List.of(leader.get_host(), leader.get_port(), leader.is_isLeader()), List.of(host, port, true));
        ClusterSummary cluster = nimbus.getClusterInfo();
        equal(cluster.get_supervisors().stream().map(SupervisorSummary::get_num_workers).toList(), List.of(2, 2));
        equal(cluster.get_nimbuses_size(), 2);
        equal(nimbus.getTopologySummaries(), List.of());
        Map<String, Object> settings = Utils.parseJson(nimbus.getNimbusConf());
        equal(settings.get("nimbus.thrift.port").toString(), "" + port);
        equal(settings.get("nimbus.task.timeout.secs").toString(), "30");
        equal(List.of(nimbus.isTopologyNameAllowed("wc"), nimbus.isTopologyNameAllowed("a/b")), List.of(true, false));
    }

    static void refusals() throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("java-words", new TestWordSpout());
        builder.setBolt("java-count", new TestWordCounter()).shuffleGrouping("java-words");
        Throwable refusal = fails(RuntimeException.class, () -> StormSubmitter.submitTopology("jvm", conf, builder.createTopology())).getCause();
        mentions(((InvalidTopologyException) refusal).get_msg(), "java-words", "java-count", "JVM", "Go", "shell");

        equal(fails(NotAliveException.class, () -> nimbus.killTopology("none")).get_msg(), "none is not alive");
        fails(NotAliveException.class, () -> nimbus.activate("none"));
        fails(NotAliveException.class, () -> nimbus.rebalance("none", new RebalanceOptions()));
        fails(NotAliveException.class, () -> nimbus.getTopologyInfo("none"));
        fails(NotAliveException.class, () -> nimbus.getTopologyConf("none"));
        fails(NotAliveException.class, () -> nimbus.getUserTopology("none"));
        fails(KeyNotFoundException.class, () -> nimbus.getBlobMeta("none"));
        fails(KeyNotFoundException.class, () -> nimbus.beginBlobDownload("none"));
        fails(TApplicationException.class, () -> nimbus.setLogConfig("none", new LogConfig()));
        mentions(fails(TApplicationException.class, () -> nimbus.uploadNewCredentials("none", new Credentials(Map.of()))).getMessage(), "does not serve");
    }

    static void inspectTopology(String id) throws Exception {
        TopologySummary summary = nimbus.getTopologySummary(id);
        equal(List.of(summary.get_name(), summary.get_status(), summary.get_num_tasks(), summary.get_num_executors()), List.of("wc", "ACTIVE", 3, 3));
        equal(nimbus.getTopologySummaries().stream().map(TopologySummary::get_id).toList(), List.of(id));
        equal(nimbus.isTopologyNameAllowed("wc"), false);

        Map<String, Object> settings = Utils.parseJson(nimbus.getTopologyConf(id));
        equal(List.of(settings.get("storm.id"), settings.get("own.key"), "" + settings.get("topology.message.timeout.secs")), List.of(id, "é", "30"));
        StormTopology stored = nimbus.getUserTopology(id);
        Bolt split = stored.get_bolts().get("split"), submitted = shellTopology(2).get_bolts().get("split");
        equal(split.get_bolt_object(), submitted.get_bolt_object());
        equal(split.get_common().get_inputs(), submitted.get_common().get_inputs());
        equal("" + Utils.parseJson(split.get_common().get_json_conf()).get("topology.tasks"), "2");
        equal(nimbus.getTopology(id), stored);
    }

    static void inspectStatistics(String id) throws Exception {
        for (String window : WINDOWS) {
            await("20 acks in " + window, () -> total(id, "lines", s -> s.get_specific().get_spout().get_acked().get(window).get("default")) == 20);
            await("20 lines in " + window, () -> total(id, "split", s -> s.get_specific().get_bolt().get_executed().get(window).get(LINES)) == 20);
            await("60 words in " + window, () -> total(id, "split", s -> s.get_emitted().get(window).get("default")) == 60);
        }
        equal(nimbus.getTopologyInfoByName("wc").get_executors().get(0).get_stats().get_transferred().keySet(), WINDOWS);

        await("both kinds of error", () -> nimbus.getTopologyInfo(id).get_errors().get("split").size() == 2);
        GetInfoOptions options = new GetInfoOptions();
        options.set_num_err_choice(NumErrorsChoice.ONE);
        List<ErrorInfo> latest = nimbus.getTopologyInfoByNameWithOpts("wc", options).get_errors().get("split");
        equal(latest.size(), 1);
        mentions(latest.get(0).get_error(), "newer");
        options.set_num_err_choice(NumErrorsChoice.NONE);
        equal(nimbus.getTopologyInfoWithOpts(id, options).get_errors().get("split"), List.of());
    }

    static long total(String id, String component, Function<ExecutorStats, Long> figure) throws Exception {
        return nimbus.getTopologyInfo(id).get_executors().stream()
            .filter(e -> e.get_component_id().equals(component) && e.is_set_stats())
            .mapToLong(e -> Objects.requireNonNullElse(figure.apply(e.get_stats()), 0L)).sum();
    }

    static void download(String id) throws Exception {
        BeginDownloadResult download = nimbus.beginBlobDownload(id + "-stormjar.jar");
        equal(nimbus.getBlobMeta(id + "-stormjar.jar").get_version(), download.get_version());
        ByteArrayOutputStream received = new ByteArrayOutputStream();
        for (ByteBuffer chunk; (chunk = nimbus.downloadBlobChunk(download.get_session())).hasRemaining(); ) {
            received.write(Utils.toByteArray(chunk));
        }
        equal(Arrays.equals(received.toByteArray(), Files.readAllBytes(jar)), true);
    }

    static void logLevels(String id) throws Exception {
        LogLevel level = new LogLevel(LogLevelAction.UPDATE);
        level.set_target_log_level("DEBUG");
        level.set_reset_log_level_timeout_secs(600);
        LogConfig change = new LogConfig();
        change.put_to_named_logger_level("ROOT", level);
        nimbus.setLogConfig(id, change);
        LogLevel stored = nimbus.getLogConfig(id).get_named_logger_level().get("ROOT");
        equal(List.of(stored.get_target_log_level(), stored.get_reset_log_level_timeout_secs()), List.of("DEBUG", 600));
        equal(stored.get_reset_log_level_timeout_epoch() > System.currentTimeMillis(), true);
        level.set_action(LogLevelAction.REMOVE);
        nimbus.setLogConfig(id, change);
        equal(nimbus.getLogConfig(id).get_named_logger_level(), Map.of());
    }

    static void change(String id) throws Exception {
        nimbus.deactivate("wc");
        equal(nimbus.getTopologySummary(id).get_status(), "INACTIVE");
        nimbus.activate("wc");
        equal(nimbus.getTopologySummary(id).get_status(), "ACTIVE");

        RebalanceOptions options = new RebalanceOptions();
        options.set_num_executors(Map.of("nobody", 1));
        mentions(fails(InvalidTopologyException.class, () -> nimbus.rebalance("wc", options)).get_msg(), "nobody");
        options.set_wait_secs(0);
        options.set_num_workers(2);
        options.set_num_executors(Map.of("split", 1));
        options.set_topology_conf_overrides("{\"topology.max.spout.pending\": 7}");
        nimbus.rebalance("wc", options);
        await("the rebalance", () -> {
            TopologySummary now = nimbus.getTopologySummary(id);
            return List.of(now.get_status(), now.get_num_workers(), now.get_num_executors()).equals(List.of("ACTIVE", 2, 2));
        });
        equal("" + Utils.parseJson(nimbus.getTopologyConf(id)).get("topology.max.spout.pending"), "7");
        await("acks after the rebalance", () -> total(id, "lines", s -> s.get_specific().get_spout().get_acked().get("600").get("default")) == 20);
        kill("wc");
    }

    static void uploadByHand() throws Exception {
        String location = upload();
        nimbus.submitTopology("plain", location, "{}", shellTopology(1));
        equal(fails(AlreadyAliveException.class, () -> nimbus.submitTopology("plain", location, "{}", shellTopology(1))).get_msg(),
            "plain is already alive");
        nimbus.killTopology("plain");
        await("plain to go", () -> nimbus.isTopologyNameAllowed("plain"));
    }

    /** Its full description would not fit in the client's frame. Being inactive, it starts no process. */
    static void largeTopology() throws Exception {
        StormTopology large = shellTopology(2000);
        large.get_bolts().get("split").set_bolt_object(ComponentObject.shell(new ShellComponent("false", "")));
        nimbus.submitTopologyWithOpts("large", upload(), "{}", large, new SubmitOptions(TopologyInitialStatus.INACTIVE));
        await("every executor's statistics", () -> {
            TopologyInfo info = nimbus.getTopologyInfoByName("large");
            return info.get_executors_size() == 2001 && info.get_executors().stream().allMatch(ExecutorSummary::is_set_stats);
        });
        TopologyInfo info = nimbus.getTopologyInfoByName("large");
        equal(info.get_status(), "INACTIVE");
        mentions(info.get_sched_status(), "leaves out");
        kill("large");
    }

    static String upload() throws Exception {
        String location = nimbus.beginFileUpload();
        nimbus.uploadChunk(location, ByteBuffer.wrap(Files.readAllBytes(jar)));
        nimbus.finishFileUpload(location);
        return location;
    }

    static void kill(String name) throws Exception {
        KillOptions options = new KillOptions();
        options.set_wait_secs(0);
        nimbus.killTopologyWithOpts(name, options);
        await(name + " to go", () -> nimbus.getTopologySummaries().isEmpty());
    }

    /** TopologyBuilder would send even a ShellBolt as serialized Java, so this uses the Thrift types. */
    static StormTopology shellTopology(int splitters) {
        SpoutSpec lines = new SpoutSpec(python("lines.py"), common(Map.of(), "line", 1));
        Bolt split = new Bolt(python("split.py"), common(Map.of(LINES, Grouping.shuffle(new NullStruct())), "word", splitters));
        return new StormTopology(Map.of("lines", lines), Map.of("split", split), Map.of());
    }

    static ComponentObject python(String script) {
        return ComponentObject.shell(new ShellComponent("python3", script));
    }

    static ComponentCommon common(Map<GlobalStreamId, Grouping> inputs, String field, int parallelism) {
        ComponentCommon common = new ComponentCommon(inputs, Map.of("default", new StreamInfo(List.of(field), false)));
        common.set_parallelism_hint(parallelism);
        return common;
    }

    /** The padding makes the upload and the download take several chunks. */
    static Path pack(Path resources, Path jar) throws Exception {
        byte[] padding = new byte[700_000];
        new Random(1).nextBytes(padding);
        Map<String, byte[]> files = Map.of(
            "padding", padding,
            "storm.py", ClassLoader.getSystemResourceAsStream("resources/storm.py").readAllBytes(),
            "lines.py", Files.readAllBytes(resources.resolve("lines.py")),
            "split.py", Files.readAllBytes(resources.resolve("split.py")));
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar), new Manifest())) {
            for (var file : files.entrySet()) {
                out.putNextEntry(new JarEntry("resources/" + file.getKey()));
                out.write(file.getValue());
            }
        }
        return jar;
    }

    /** Prints the name of each call, the first time that it succeeds. */
    static Nimbus.Iface announcing(Nimbus.Iface real) {
        Set<String> called = new HashSet<>();
        return (Nimbus.Iface) Proxy.newProxyInstance(Nimbus.class.getClassLoader(), new Class<?>[] {Nimbus.Iface.class}, (proxy, method, args) -> {
            try {
                Object result = method.invoke(real, args);
                if (called.add(method.getName())) {
                    System.out.println("called " + method.getName());
                }
                return result;
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
    }

    interface Action {
        void run() throws Exception;
    }

    static <E extends Exception> E fails(Class<E> kind, Action action) throws Exception {
        try {
            action.run();
        } catch (Exception e) {
            if (kind.isInstance(e)) {
                return kind.cast(e);
            }
            throw e;
        }
        throw new AssertionError("no " + kind.getSimpleName() + " was thrown");
    }

    static void equal(Object got, Object want) {
        if (!want.equals(got)) {
            throw new AssertionError("got " + got + "; want " + want);
        }
    }

    static void mentions(String text, String... parts) {
        for (String part : parts) {
            if (!text.contains(part)) {
                throw new AssertionError(part + " is missing from: " + text);
            }
        }
    }

    static void await(String what, Callable<Boolean> holds) throws Exception {
        for (long start = System.nanoTime(); !holds.call(); Thread.sleep(100)) {
            if (System.nanoTime() - start > 60e9) {
                throw new AssertionError("gave up waiting for " + what);
            }
        }
    }
}
