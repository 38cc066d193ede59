// Storm's two DRPC services. Fields from 100 up are Gale's own, and Storm's clients skip them.
namespace go wire

enum DRPCExceptionType {
  INTERNAL_ERROR = 0,
  SERVER_SHUTDOWN = 1,
  SERVER_TIMEOUT = 2,
  FAILED_REQUEST = 3
}

exception DRPCExecutionException {
  1: required string msg
  2: optional DRPCExceptionType type
  // A calls.Kind, which tells apart more failures than type does.
  100: optional i32 kind
}

exception AuthorizationException {
  1: required string msg
}

struct DRPCRequest {
  1: required string func_args
  2: required string request_id
}

service DistributedRPC {
  string execute(1: string functionName, 2: string funcArgs) throws (1: DRPCExecutionException failure, 2: AuthorizationException denied)
}

service DistributedRPCInvocations {
  void result(1: string id, 2: string answer) throws (1: AuthorizationException denied)
  DRPCRequest fetchRequest(1: string functionName) throws (1: AuthorizationException denied)
  void failRequest(1: string id) throws (1: AuthorizationException denied)
  void failRequestV2(1: string id, 2: DRPCExecutionException failure) throws (1: AuthorizationException denied)
}
