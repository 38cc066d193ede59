import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.apache.storm.StormSubmitter;
import org.apache.storm.blobstore.*;
import org.apache.storm.generated.*;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** Uses the blob store with Storm's client. Arguments: nimbus's host, its port, a scratch folder. */
public class Blobs {
    static final String KEY = "from java";
    static final SettableBlobMeta OPEN = new SettableBlobMeta(BlobStoreAclHandler.DEFAULT);

    static Map<String, Object> conf;
    static ClientBlobStore store;

    public static void main(String[] args) throws Exception {
        conf = new HashMap<>(Utils.readStormConfig());
        conf.putAll(Map.of("nimbus.seeds", List.of(args[0]), "nimbus.thrift.port", Integer.parseInt(args[1])));
        store = Utils.getClientBlobStore(conf);
        try (NimbusClient nimbus = NimbusClient.Builder.withConf(conf).build()) {
            contents();
            settings();
            refusals();
            listing();
            use(nimbus.getClient(), Path.of(args[2], "topology.jar"));
        } finally {
            store.shutdown();
        }
    }

    static void contents() throws Exception {
        byte[] large = new byte[300_000];
        new Random(1).nextBytes(large);
        write(store.createBlob(KEY, OPEN), large);
        long first = store.getBlobMeta(KEY).get_version();
        try (InputStreamWithMeta in = store.getBlob(KEY)) {
            equal(List.of(in.getVersion(), in.getFileLength()), List.of(first, 300_000L));
            equal(Arrays.equals(read(in), large), true);
        }

        write(store.updateBlob(KEY), "the second version".getBytes());
        AtomicOutputStream abandoned = store.updateBlob(KEY);
        abandoned.write(large);
        abandoned.cancel();
        try (InputStreamWithMeta in = store.getBlob(KEY)) {
            equal(new String(read(in)), "the second version");
            equal(in.getVersion() == first, false);
        }
    }

    static void settings() throws Exception {
        AccessControl bob = BlobStoreAclHandler.parseAccessControl("u:bob:rw");
        store.setBlobMeta(KEY, new SettableBlobMeta(List.of(bob)));
        equal(store.updateBlobReplication(KEY, 3), 1);
        equal(store.getBlobReplication(KEY), 1);
        SettableBlobMeta stored = store.getBlobMeta(KEY).get_settable();
        equal(List.of(stored.get_acl().get(0), stored.get_replication_factor()), List.of(bob, 3));
    }

    static void refusals() throws Exception {
        fails(KeyAlreadyExistsException.class, () -> store.createBlob(KEY, OPEN));
        fails(KeyNotFoundException.class, () -> store.updateBlob("none"));
        fails(KeyNotFoundException.class, () -> store.getBlob("none"));
        fails(KeyNotFoundException.class, () -> store.getBlobMeta("none"));
        fails(KeyNotFoundException.class, () -> store.setBlobMeta("none", OPEN));
        fails(KeyNotFoundException.class, () -> store.deleteBlob("none"));
        fails(KeyNotFoundException.class, () -> store.getBlobReplication("none"));
        fails(KeyNotFoundException.class, () -> store.updateBlobReplication("none", 2));
    }

    /** There are more keys than fit on a page. */
    static void listing() throws Exception {
        List<String> keys = new ArrayList<>(List.of(KEY));
        for (int i = 100; i < 201; i++) {
            write(store.createBlob("k" + i, OPEN), new byte[] {(byte) i});
            keys.add("k" + i);
        }
        store.deleteBlob("k150");
        keys.remove("k150");
        List<String> listed = new ArrayList<>();
        store.listKeys().forEachRemaining(listed::add);
        equal(listed, keys);
    }

    static void use(Nimbus.Iface nimbus, Path jar) throws Exception {
        equal(List.of(nimbus.isRemoteBlobExists(KEY), nimbus.isRemoteBlobExists("k150")), List.of(true, false));
        new JarOutputStream(Files.newOutputStream(jar), new Manifest()).close();
        System.setProperty("storm.jar", jar.toString());
        ComponentCommon common = new ComponentCommon(Map.of(), Map.of("default", new StreamInfo(List.of("line"), false)));
        SpoutSpec spout = new SpoutSpec(ComponentObject.shell(new ShellComponent("sh", "lines.sh")), common);
        Map<String, Object> settings = Map.of(
            "nimbus.seeds", conf.get("nimbus.seeds"), "nimbus.thrift.port", conf.get("nimbus.thrift.port"),
            "topology.blobstore.map", Map.of(KEY, Map.of("localname", "data", "uncompress", false)));
        StormSubmitter.submitTopology("user", settings, new StormTopology(Map.of("lines", spout), Map.of(), Map.of()));
        fails(org.apache.storm.generated.IllegalStateException.class, () -> nimbus.deleteBlob(KEY));
    }

    static void write(AtomicOutputStream out, byte[] contents) throws Exception {
        out.write(contents);
        out.close();
    }

    static byte[] read(InputStreamWithMeta in) throws Exception {
        java.io.ByteArrayOutputStream all = new java.io.ByteArrayOutputStream();
        in.transferTo(all);
        return all.toByteArray();
    }

    interface Call {
        void run() throws Exception;
    }

    static void fails(Class<? extends Exception> expected, Call call) {
        try {
            call.run();
        } catch (Exception e) {
            if (!expected.isInstance(e)) {
                throw new AssertionError("expected " + expected, e);
            }
            return;
        }
        throw new AssertionError("expected " + expected);
    }

    static void equal(Object got, Object want) {
        if (!got.equals(want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }
}
