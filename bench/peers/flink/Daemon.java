import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.entrypoint.ClusterEntrypoint;
import org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint;
import org.apache.flink.runtime.taskexecutor.TaskExecutorResourceUtils;
import org.apache.flink.runtime.taskexecutor.TaskManagerRunner;

/** Usage: Daemon jobmanager|taskmanager KEY=VALUE.... Runs one process of a standalone cluster, as Flink's scripts would. */
public final class Daemon {
    public static void main(String[] args) {
        Map<String, String> settings = FlinkJob.settings(args);
        Configuration conf = Configuration.fromMap(settings);
        if (args[0].equals("jobmanager")) {
            ClusterEntrypoint.runClusterEntrypoint(new StandaloneSessionClusterEntrypoint(conf));
        } else {
            TaskManagerRunner.runTaskManagerProcessSecurely(TaskExecutorResourceUtils.adjustForLocalExecution(conf));
        }
    }
}
