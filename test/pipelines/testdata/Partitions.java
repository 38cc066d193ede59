import java.nio.charset.StandardCharsets;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;

/** Prints the partition, of eight, that Java's producer gives each key. */
public class Partitions {
    public static void main(String[] keys) {
        for (String key : keys) {
            System.out.println(BuiltInPartitioner.partitionForKey(key.getBytes(StandardCharsets.UTF_8), 8));
        }
    }
}
