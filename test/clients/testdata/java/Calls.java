import java.util.*;
import java.util.concurrent.*;
import org.apache.storm.drpc.DRPCInvocationsClient;
import org.apache.storm.generated.*;
import org.apache.storm.utils.DRPCClient;
import org.apache.storm.utils.Utils;

/** Makes every call of Storm's two DRPC services. Arguments: the server's host, its two ports, and the reach of one link. */
public class Calls {
    static DRPCClient caller;
    static DRPCInvocationsClient poller;

    interface Ending {
        void end(String id) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        Map<String, Object> conf = new HashMap<>(Utils.readStormConfig());
        conf.put("drpc.servers", List.of(args[0]));
        conf.put("drpc.port", Integer.parseInt(args[1]));
        caller = DRPCClient.getConfiguredClient(conf);
        poller = new DRPCInvocationsClient(conf, args[0], Integer.parseInt(args[2]));

        equal(caller.execute("reach", "gr\u00f6\u00dfe"), args[3]);
        fails(() -> caller.execute("nobody", ""), DRPCExceptionType.FAILED_REQUEST, "no active topology serves");
        fails(() -> caller.execute("reach", "x".repeat(2 << 20)), DRPCExceptionType.FAILED_REQUEST, "drpc.max_buffer_size");

        equal(poller.fetchRequest("polled"), new DRPCRequest("", ""));
        equal(served(id -> poller.result(id, "\u98a8")), "\u98a8");
        fails(() -> served(poller::failRequest), DRPCExceptionType.FAILED_REQUEST, "Request failed");
        DRPCExecutionException own = new DRPCExecutionException("too slow");
        own.set_type(DRPCExceptionType.SERVER_TIMEOUT);
        fails(() -> served(id -> poller.failRequestV2(id, own)), DRPCExceptionType.SERVER_TIMEOUT, "too slow");
        poller.result("unknown", "is ignored");
        System.out.println("all calls made");
    }

    /** Calls a function that the poller serves, as Storm's spout and return bolt would. */
    static String served(Ending ending) throws Exception {
        equal(poller.fetchRequest("polled").get_request_id(), "");
        FutureTask<String> call = new FutureTask<>(() -> caller.execute("polled", "wind"));
        new Thread(call).start();
        DRPCRequest request;
        do {
            request = poller.fetchRequest("polled");
        } while (request.get_request_id().isEmpty() && !call.isDone());
        equal(request.get_func_args(), "wind");
        ending.end(request.get_request_id());
        try {
            return call.get();
        } catch (ExecutionException e) {
            throw (Exception) e.getCause();
        }
    }

    static void fails(Callable<String> call, DRPCExceptionType type, String text) throws Exception {
        try {
            throw new AssertionError("the call gave " + call.call());
        } catch (DRPCExecutionException e) {
            equal(e.get_type(), type);
            if (!e.get_msg().contains(text)) {
                throw new AssertionError(e.get_msg() + " lacks " + text);
            }
        }
    }

    static void equal(Object got, Object want) {
        if (!got.equals(want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }
}
