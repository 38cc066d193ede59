import java.nio.file.Path;
import java.util.*;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.*;
import org.apache.storm.thrift.TApplicationException;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** Asks for what Storm's UI shows, of a topology that splits 20 lines into 60 words. Arguments: nimbus's host, its port, resources, a scratch folder. */
public class Pages extends Client {
    public static void main(String[] args) throws Exception {
        conf = Map.of("nimbus.seeds", List.of(args[0]), "nimbus.thrift.port", Integer.parseInt(args[1]), "topology.workers", 2, "db.password", "hunter2-hunter2",
            "topology.component.cpu.pcore.percent", 5, "topology.component.resources.onheap.memory.mb", 64);
        jar = pack(Path.of(args[2]), Path.of(args[3], "topology.jar"));
        System.setProperty("storm.jar", jar.toString());
        Map<String, Object> full = new HashMap<>(Utils.readStormConfig());
        full.putAll(conf);
        try (NimbusClient client = NimbusClient.Builder.withConf(full).build()) {
            nimbus = announcing(client.getClient());
            equal(nimbus.getTopologyHistory(null).get_topo_ids(), List.of());
            equal(nimbus.getOwnerResourceSummaries(null), List.of());

            StormSubmitter.submitTopology("wc", conf, shellTopology(2));
            TopologySummary wc = nimbus.getTopologySummaryByName("wc");
            await("all the figures", () -> isComplete(nimbus.getTopologyPageInfo(wc.get_id(), null, false)));
            topologyPage(wc);
            spoutPage(wc.get_id());
            boltPage(wc.get_id());
            supervisorPages(wc.get_id());
            owners(wc.get_owner());
            history(wc);
        }
    }

    static boolean isComplete(TopologyPageInfo page) throws Exception {
        ComponentAggregateStats split = page.get_id_to_bolt_agg_stats().get("split");
        return page.get_topology_stats().get_window_to_acked().get("600") == 20 && split.get_common_stats().get_acked() == 20
            && split.get_specific_stats().get_bolt().get_executed() == 20
            && nimbus.getTopologyInfo(page.get_id()).get_errors().get("split").size() == 2;
    }

    /** The emitted, transferred, acked and failed tuples. */
    static List<Long> counts(ComponentAggregateStats stats) {
        CommonAggregateStats common = stats.get_common_stats();
        return List.of(common.get_emitted(), common.get_transferred(), common.get_acked(), common.get_failed());
    }

    static void topologyPage(TopologySummary wc) throws Exception {
        TopologyPageInfo page = nimbus.getTopologyPageInfo(wc.get_id(), "600", true);
        equal(List.of(page.get_name(), page.get_status(), page.get_owner()), List.of("wc", "ACTIVE", wc.get_owner()));
        equal(List.of(page.get_num_workers(), page.get_num_executors(), page.get_num_tasks()), List.of(2, 3, 3));
        equal(Utils.parseJson(page.get_topology_conf()).get("db.password"), "*****");
        for (String window : WINDOWS) {
            TopologyStats all = page.get_topology_stats();
            equal(List.of(all.get_window_to_emitted().get(window), all.get_window_to_transferred().get(window),
                all.get_window_to_acked().get(window), all.get_window_to_failed().get(window)), List.of(80L, 20L, 20L, 0L));
            equal(all.get_window_to_complete_latencies_ms().get(window) > 0, true);
        }
        equal(counts(page.get_id_to_spout_agg_stats().get("lines")), List.of(20L, 20L, 20L, 0L));
        ComponentAggregateStats split = page.get_id_to_bolt_agg_stats().get("split");
        equal(counts(split), List.of(60L, 0L, 20L, 0L));
        equal(List.of(split.get_type(), split.get_common_stats().get_num_tasks()), List.of(ComponentType.BOLT, 2));
        mentions(split.get_last_error().get_error(), "newer");
        equal(List.of(page.get_assigned_cpu(), page.get_requested_memonheap()), List.of(15.0, 192.0));
        equal(List.of(page.get_requested_cpu(), page.get_requested_memonheap()), List.of(wc.get_requested_cpu(), wc.get_requested_memonheap()));
        equal(page.get_workers().stream().mapToDouble(WorkerSummary::get_assigned_cpu).sum(), page.get_assigned_cpu());
        equal(3 * split.get_common_stats().get_resources_map().get("cpu.pcore.percent"), page.get_requested_cpu());
        equal(nimbus.getOwnerResourceSummaries(wc.get_owner()).get(0).get_cpu_usage(), page.get_assigned_cpu());
        equal(page.get_workers().stream().mapToInt(WorkerSummary::get_num_executors).sum(), 3);

        fails(NotAliveException.class, () -> nimbus.getTopologyPageInfo("none", null, false));
        mentions(fails(TApplicationException.class, () -> nimbus.getTopologyPageInfo(wc.get_id(), "5", false)).getMessage(), "10800");
    }

    static void spoutPage(String id) throws Exception {
        ComponentPageInfo page = nimbus.getComponentPageInfo(id, "lines", ":all-time", false);
        equal(List.of(page.get_component_type(), page.get_topology_name(), page.get_errors()), List.of(ComponentType.SPOUT, "wc", List.of()));
        ComponentAggregateStats output = page.get_sid_to_output_stats().get("default");
        equal(counts(output), List.of(20L, 20L, 20L, 0L));
        equal(output.get_specific_stats().get_spout().get_complete_latency_ms() > 0, true);
    }

    static void boltPage(String id) throws Exception {
        ComponentPageInfo page = nimbus.getComponentPageInfo(id, "split", "86400", false);
        equal(List.of(page.get_num_executors(), page.get_errors_size(), page.get_exec_stats_size()), List.of(2, 2, 2));
        equal(page.get_window_to_stats().keySet(), WINDOWS);
        equal(counts(page.get_window_to_stats().get("10800")), List.of(60L, 0L, 20L, 0L));
        equal(page.get_gsid_to_input_stats().get(LINES).get_specific_stats().get_bolt().get_executed(), 20L);
        equal(page.get_sid_to_output_stats().get("default").get_common_stats().get_emitted(), 60L);
        equal(page.get_exec_stats().stream().mapToLong(e -> e.get_stats().get_common_stats().get_emitted()).sum(), 60L);
        mentions(fails(NotAliveException.class, () -> nimbus.getComponentPageInfo(id, "nobody", null, false)).get_msg(), "nobody");
    }

    static void supervisorPages(String id) throws Exception {
        Map<String, Long> tasks = new HashMap<>();
        for (SupervisorSummary supervisor : nimbus.getClusterInfo().get_supervisors()) {
            SupervisorPageInfo page = nimbus.getSupervisorPageInfo(supervisor.get_supervisor_id(), null, false);
            equal(List.of(page.get_supervisor_summaries_size(), page.get_worker_summaries_size()), List.of(1, 1));
            WorkerSummary worker = page.get_worker_summaries().get(0);
            equal(List.of(worker.get_supervisor_id(), worker.get_topology_id()), List.of(supervisor.get_supervisor_id(), id));
            worker.get_component_to_num_tasks().forEach((component, n) -> tasks.merge(component, n, Long::sum));
            List<SupervisorSummary> onHost = nimbus.getSupervisorPageInfo(null, supervisor.get_host(), false).get_supervisor_summaries();
            equal(onHost.stream().anyMatch(s -> s.get_supervisor_id().equals(supervisor.get_supervisor_id())), true);
        }
        equal(tasks, Map.of("lines", 1L, "split", 2L));
        equal(nimbus.getSupervisorPageInfo(null, "no-such-host", false).get_supervisor_summaries(), List.of());
        fails(NotAliveException.class, () -> nimbus.getSupervisorPageInfo("none", null, false));
    }

    static void owners(String owner) throws Exception {
        List<OwnerResourceSummary> all = nimbus.getOwnerResourceSummaries(null);
        equal(nimbus.getOwnerResourceSummaries(owner), all);
        OwnerResourceSummary own = all.get(0);
        equal(List.of(own.get_owner(), own.get_total_topologies(), own.get_total_workers(), own.get_total_tasks()), List.of(owner, 1, 2, 3));
        equal(nimbus.getOwnerResourceSummaries("stranger").get(0).get_total_topologies(), 0);
    }

    static void history(TopologySummary wc) throws Exception {
        equal(nimbus.getTopologyHistory(null).get_topo_ids(), List.of(wc.get_id()));
        kill("wc");
        equal(nimbus.getTopologySummaries(), List.of());
        equal(nimbus.getTopologyHistory(wc.get_owner()).get_topo_ids(), List.of(wc.get_id()));
        equal(nimbus.getTopologyHistory("stranger").get_topo_ids(), List.of());
    }
}
