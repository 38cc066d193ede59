// The part of Storm's Nimbus service that Gale serves. Names of calls, field ids, types and requiredness are what
// Storm's clients expect, so they never change. Gale's own fields have ids from 1000, which those clients skip.
// After an edit, run `go generate ./thriftapi`.

namespace go wire

exception AlreadyAliveException { 1: required string msg }
exception NotAliveException { 1: required string msg }
exception InvalidTopologyException { 1: required string msg }
exception AuthorizationException { 1: required string msg }
exception KeyNotFoundException { 1: required string msg }
exception KeyAlreadyExistsException { 1: required string msg }
exception IllegalStateException { 1: required string msg }

// ---- A topology ----

struct NullStruct {}

union JavaObjectArg {
  1: i32 int_arg
  2: i64 long_arg
  3: string string_arg
  4: bool bool_arg
  5: binary binary_arg
  6: double double_arg
}

// A class name that starts with "gale:" stands for Go code in the topology's bundle.
struct JavaObject {
  1: required string full_class_name
  2: required list<JavaObjectArg> args_list
}

struct ShellComponent {
  1: string execution_command
  2: string script
}

union ComponentObject {
  1: binary serialized_java
  2: ShellComponent shell
  3: JavaObject java_object
}

struct GlobalStreamId {
  1: required string componentId
  2: required string streamId
}

union Grouping {
  1: list<string> fields // empty for the global grouping
  2: NullStruct shuffle
  3: NullStruct all
  4: NullStruct none
  5: NullStruct direct
  6: JavaObject custom_object
  7: binary custom_serialized
  8: NullStruct local_or_shuffle
}

struct StreamInfo {
  1: required list<string> output_fields
  2: required bool direct
}

struct ComponentCommon {
  1: required map<GlobalStreamId, Grouping> inputs
  2: required map<string, StreamInfo> streams
  3: optional i32 parallelism_hint
  4: optional string json_conf
  1000: optional string json_states
  1001: optional string failures_to
}

struct SpoutSpec {
  1: required ComponentObject spout_object
  2: required ComponentCommon common
}

struct Bolt {
  1: required ComponentObject bolt_object
  2: required ComponentCommon common
}

// Gale refuses state spouts, and so reads no more than their ids.
struct StateSpoutSpec {}

struct StormTopology {
  1: required map<string, SpoutSpec> spouts
  2: required map<string, Bolt> bolts
  3: required map<string, StateSpoutSpec> state_spouts
  1000: optional i32 format_version // unset by Storm's clients
  1001: optional string definition
  1002: optional string json_parameters
  1003: optional bool checkpoints
}

// ---- Options ----

enum TopologyInitialStatus { ACTIVE = 1, INACTIVE = 2 }

struct SubmitOptions {
  1: required TopologyInitialStatus initial_status
  // Puts this code under the name of a running topology.
  1000: optional bool replace
  // These say what becomes of the state that the name has.
  1001: optional bool resume
  1002: optional bool fresh
  1003: optional bool drop_state
}

struct KillOptions { 1: optional i32 wait_secs }

struct RebalanceOptions {
  1: optional i32 wait_secs
  2: optional i32 num_workers
  3: optional map<string, i32> num_executors
  4: optional map<string, map<string, double>> topology_resources_overrides
  5: optional string topology_conf_overrides
  1000: optional map<string, i32> num_tasks
}

enum NumErrorsChoice { ALL = 0, NONE = 1, ONE = 2 }

struct GetInfoOptions {
  1: optional NumErrorsChoice num_err_choice
  // Asks for each task's own figures in place of Storm's statistics, however large the reply.
  1000: optional bool with_task_stats
}

enum LogLevelAction { UNCHANGED = 1, UPDATE = 2, REMOVE = 3 }

struct LogLevel {
  1: required LogLevelAction action
  2: optional string target_log_level
  3: optional i32 reset_log_level_timeout_secs
  4: optional i64 reset_log_level_timeout_epoch // in milliseconds
}

struct LogConfig { 2: optional map<string, LogLevel> named_logger_level }

// ---- The cluster ----

struct NimbusSummary {
  1: required string host
  2: required i32 port
  3: required i32 uptime_secs
  4: required bool isLeader
  5: required string version
}

struct SupervisorSummary {
  1: required string host
  2: required i32 uptime_secs
  3: required i32 num_workers
  4: required i32 num_used_workers
  5: required string supervisor_id
  6: optional string version
  7: optional map<string, double> total_resources
  8: optional double used_mem
  9: optional double used_cpu
  12: optional bool blacklisted // drained or unhealthy
  13: optional map<string, double> used_generic_resources
  1000: optional string platform // GOOS/GOARCH
  1001: optional i32 http_port
  1100: optional string rack
  1101: optional bool is_drained
  1102: optional string unhealthy // why its health checks fail
}

// What a killed or changing topology waits for.
struct Wait {
  1: required string reason
  2: required i64 millis_left // at most
  3: required bool is_fixed // it cannot end sooner by itself
}

struct TopologySummary {
  1: required string id
  2: required string name
  3: required i32 num_tasks
  4: required i32 num_executors
  5: required i32 num_workers
  6: required i32 uptime_secs
  7: required string status
  513: optional string sched_status
  514: optional string owner
  515: optional i32 replication_count
  521: optional double requested_memonheap
  522: optional double requested_memoffheap
  523: optional double requested_cpu
  524: optional double assigned_memonheap
  525: optional double assigned_memoffheap
  526: optional double assigned_cpu
  527: optional map<string, double> requested_generic_resources
  528: optional map<string, double> assigned_generic_resources
  1000: optional Wait wait
  1001: optional bool finished // its spouts have ended, and its sinks have delivered
}

// A host that an operator has taken out of service.
struct Drain {
  1: required string host
  2: required string stage
  3: optional list<string> waits_for
}

// A supervisor or a nimbus that has left the cluster.
struct StoppedDaemon {
  1: required string role
  2: required string id
  3: required string host
  4: required i32 port
  5: required i32 secs_ago
}

struct ClusterSummary {
  1: required list<SupervisorSummary> supervisors
  3: required list<TopologySummary> topologies
  4: required list<NimbusSummary> nimbuses
  1020: optional list<StoppedDaemon> stopped
  1100: optional list<Drain> drains
}

// ---- A running topology. Statistics are keyed by window, then by stream. ----

struct BoltStats {
  1: required map<string, map<GlobalStreamId, i64>> acked
  2: required map<string, map<GlobalStreamId, i64>> failed
  3: required map<string, map<GlobalStreamId, double>> process_ms_avg
  4: required map<string, map<GlobalStreamId, i64>> executed
  5: required map<string, map<GlobalStreamId, double>> execute_ms_avg
}

struct SpoutStats {
  1: required map<string, map<string, i64>> acked
  2: required map<string, map<string, i64>> failed
  3: required map<string, map<string, double>> complete_ms_avg
}

union ExecutorSpecificStats {
  1: BoltStats bolt
  2: SpoutStats spout
}

struct ExecutorStats {
  1: required map<string, map<string, i64>> emitted
  2: required map<string, map<string, i64>> transferred
  3: required ExecutorSpecificStats specific
  4: required double rate // the share of tuples counted
}

struct ExecutorInfo {
  1: required i32 task_start
  2: required i32 task_end
}

struct ExecutorSummary {
  1: required ExecutorInfo executor_info
  2: required string component_id
  3: required string host
  4: required i32 port
  5: required i32 uptime_secs
  7: optional ExecutorStats stats
  1000: optional bool is_spout
  1001: optional map<i32, string> json_task_stats // by task id, in the form that heartbeats hold
  1002: optional string supervisor_id
  1003: optional string logviewer // that supervisor's HTTP address, while it runs
  1004: optional bool is_silent // its heartbeat is overdue
}

struct ErrorInfo {
  1: required string error
  2: required i32 error_time_secs
  3: optional string host
  4: optional i32 port
  1000: optional i64 error_time_millis // field 2 ends in 2038
  1001: optional string json_repeats // how often it has happened, and since when
}

struct TopologyInfo {
  1: required string id
  2: required string name
  3: required i32 uptime_secs
  4: required list<ExecutorSummary> executors
  5: required string status
  6: required map<string, list<ErrorInfo>> errors
  513: optional string sched_status
  514: optional string owner
  515: optional i32 replication_count
  521: optional double requested_memonheap
  522: optional double requested_memoffheap
  523: optional double requested_cpu
  524: optional double assigned_memonheap
  525: optional double assigned_memoffheap
  526: optional double assigned_cpu
  1000: optional Wait wait
  1001: optional bool finished // its spouts have ended, and its sinks have delivered
  1010: optional string json_scaling
  1100: optional map<string, double> requested_generic_resources
  1101: optional map<string, double> assigned_generic_resources
  1102: optional string json_shares // resources.go has the type
}

// ---- Blobs, and a topology's files ----

enum AccessControlType {
  OTHER = 1
  USER = 2
}

struct AccessControl {
  1: required AccessControlType type
  2: optional string name
  3: required i32 access
}

struct SettableBlobMeta {
  1: required list<AccessControl> acl
  2: optional i32 replication_factor
}

struct ListBlobsResult {
  1: required list<string> keys
  2: required string session
}

struct ReadableBlobMeta {
  1: required SettableBlobMeta settable
  2: required i64 version
}

struct BeginDownloadResult {
  1: required i64 version
  2: required string session
  3: optional i64 data_size
}

// ---- The pages of Storm's UI. Statistics are added up over tasks. ----

enum ComponentType { BOLT = 1, SPOUT = 2 }

struct CommonAggregateStats {
  1: optional i32 num_executors
  2: optional i32 num_tasks
  3: optional i64 emitted
  4: optional i64 transferred
  5: optional i64 acked
  6: optional i64 failed
  7: optional map<string, double> resources_map
}

struct SpoutAggregateStats { 1: optional double complete_latency_ms }

struct BoltAggregateStats {
  1: optional double execute_latency_ms
  2: optional double process_latency_ms
  3: optional i64 executed
  4: optional double capacity
}

union SpecificAggregateStats {
  1: BoltAggregateStats bolt
  2: SpoutAggregateStats spout
}

struct ComponentAggregateStats {
  1: optional ComponentType type
  2: optional CommonAggregateStats common_stats
  3: optional SpecificAggregateStats specific_stats
  4: optional ErrorInfo last_error
}

struct TopologyStats {
  1: optional map<string, i64> window_to_emitted
  2: optional map<string, i64> window_to_transferred
  3: optional map<string, double> window_to_complete_latencies_ms
  4: optional map<string, i64> window_to_acked
  5: optional map<string, i64> window_to_failed
}

struct WorkerSummary {
  1: optional string supervisor_id
  2: optional string host
  3: optional i32 port
  4: optional string topology_id
  5: optional string topology_name
  6: optional i32 num_executors
  7: optional map<string, i64> component_to_num_tasks
  9: optional i32 uptime_secs
  521: optional double requested_memonheap
  522: optional double requested_memoffheap
  523: optional double requested_cpu
  524: optional double assigned_memonheap
  525: optional double assigned_memoffheap
  526: optional double assigned_cpu
  527: optional string owner
}

struct TopologyPageInfo {
  1: required string id
  2: optional string name
  3: optional i32 uptime_secs
  4: optional string status
  5: optional i32 num_tasks
  6: optional i32 num_workers
  7: optional i32 num_executors
  8: optional string topology_conf
  9: optional map<string, ComponentAggregateStats> id_to_spout_agg_stats
  10: optional map<string, ComponentAggregateStats> id_to_bolt_agg_stats
  11: optional string sched_status
  12: optional TopologyStats topology_stats
  13: optional string owner
  15: optional i32 replication_count
  16: optional list<WorkerSummary> workers
  521: optional double requested_memonheap
  522: optional double requested_memoffheap
  523: optional double requested_cpu
  524: optional double assigned_memonheap
  525: optional double assigned_memoffheap
  526: optional double assigned_cpu
  535: optional map<string, double> requested_generic_resources
  536: optional map<string, double> assigned_generic_resources
}

struct ExecutorAggregateStats {
  1: optional ExecutorSummary exec_summary
  2: optional ComponentAggregateStats stats
}

struct ComponentPageInfo {
  1: required string component_id
  2: required ComponentType component_type
  3: optional string topology_id
  4: optional string topology_name
  5: optional i32 num_executors
  6: optional i32 num_tasks
  7: optional map<string, ComponentAggregateStats> window_to_stats
  8: optional map<GlobalStreamId, ComponentAggregateStats> gsid_to_input_stats
  9: optional map<string, ComponentAggregateStats> sid_to_output_stats
  10: optional list<ExecutorAggregateStats> exec_stats
  11: optional list<ErrorInfo> errors
  15: optional string topology_status
  16: optional map<string, double> resources_map
}

struct SupervisorPageInfo {
  1: optional list<SupervisorSummary> supervisor_summaries
  2: optional list<WorkerSummary> worker_summaries
}

struct OwnerResourceSummary {
  1: required string owner
  2: optional i32 total_topologies
  3: optional i32 total_executors
  4: optional i32 total_workers
  5: optional double memory_usage
  6: optional double cpu_usage
  7: optional double memory_guarantee
  8: optional double cpu_guarantee
  9: optional double memory_guarantee_remaining
  10: optional double cpu_guarantee_remaining
  12: optional i32 total_tasks
  13: optional double requested_on_heap_memory
  14: optional double requested_off_heap_memory
  15: optional double requested_total_memory
  16: optional double requested_cpu
  17: optional double assigned_on_heap_memory
  18: optional double assigned_off_heap_memory
}

struct TopologyHistoryInfo { 1: list<string> topo_ids }

// ---- Transactional records, which Storm does not serve ----

struct TransactionRecord {
  // The topology that used the record last, and whether it still exists.
  1: required string topology_id
  2: required bool running
  // The coordinator's document, as docs/formats.md describes it.
  3: required string json_progress
}

service Nimbus {
  string beginFileUpload() throws (1: AuthorizationException denied)
  void uploadChunk(1: string location, 2: binary chunk) throws (1: AuthorizationException denied)
  void finishFileUpload(1: string location) throws (1: AuthorizationException denied)

  ReadableBlobMeta getBlobMeta(1: string key) throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound)
  BeginDownloadResult beginBlobDownload(1: string key)
    throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound)
  // An empty chunk ends the download.
  binary downloadBlobChunk(1: string session) throws (1: AuthorizationException denied)

  bool isTopologyNameAllowed(1: string name) throws (1: AuthorizationException denied)
  void submitTopology(1: string name, 2: string uploadedJarLocation, 3: string jsonConf, 4: StormTopology topology)
    throws (1: AlreadyAliveException alive, 2: InvalidTopologyException invalid, 3: AuthorizationException denied)
  void submitTopologyWithOpts(1: string name, 2: string uploadedJarLocation, 3: string jsonConf,
                              4: StormTopology topology, 5: SubmitOptions options)
    throws (1: AlreadyAliveException alive, 2: InvalidTopologyException invalid, 3: AuthorizationException denied)

  void killTopology(1: string name) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  void killTopologyWithOpts(1: string name, 2: KillOptions options)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  void activate(1: string name) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  void deactivate(1: string name) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  void rebalance(1: string name, 2: RebalanceOptions options)
    throws (1: NotAliveException notAlive, 2: InvalidTopologyException invalid, 3: AuthorizationException denied)

  // Storm's clients give the topology's id. Its name works too.
  void setLogConfig(1: string topology, 2: LogConfig config)
  LogConfig getLogConfig(1: string topology)

  string getNimbusConf() throws (1: AuthorizationException denied)
  string getTopologyConf(1: string id) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  StormTopology getTopology(1: string id) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  StormTopology getUserTopology(1: string id) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)

  NimbusSummary getLeader() throws (1: AuthorizationException denied)
  ClusterSummary getClusterInfo() throws (1: AuthorizationException denied)
  list<TopologySummary> getTopologySummaries() throws (1: AuthorizationException denied)
  TopologySummary getTopologySummary(1: string id)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  TopologySummary getTopologySummaryByName(1: string name)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)

  TopologyInfo getTopologyInfo(1: string id) throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  TopologyInfo getTopologyInfoWithOpts(1: string id, 2: GetInfoOptions options)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  TopologyInfo getTopologyInfoByName(1: string name)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  TopologyInfo getTopologyInfoByNameWithOpts(1: string name, 2: GetInfoOptions options)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)

  // These calls fill the pages of Storm's UI. Gale has no system components to include.
  TopologyPageInfo getTopologyPageInfo(1: string id, 2: string window, 3: bool is_include_sys)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  ComponentPageInfo getComponentPageInfo(1: string topology_id, 2: string component_id, 3: string window, 4: bool is_include_sys)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  SupervisorPageInfo getSupervisorPageInfo(1: string id, 2: string host, 3: bool is_include_sys)
    throws (1: NotAliveException notAlive, 2: AuthorizationException denied)
  list<OwnerResourceSummary> getOwnerResourceSummaries(1: string owner) throws (1: AuthorizationException denied)
  TopologyHistoryInfo getTopologyHistory(1: string user) throws (1: AuthorizationException denied)

  // These calls are Gale's own.
  string setDrained(1: string node, 2: bool drained) throws (1: AuthorizationException denied)
  list<string> getTransactionNames() throws (1: AuthorizationException denied)
  TransactionRecord getTransactionRecord(1: string name) throws (1: AuthorizationException denied)
  void skipTransaction(1: string name, 2: i64 txid, 3: bool onlyMissing) throws (1: AuthorizationException denied)
  void resetTransactions(1: string name) throws (1: AuthorizationException denied)

  // These calls are those of Storm's blob store.
  string beginCreateBlob(1: string key, 2: SettableBlobMeta meta)
    throws (1: AuthorizationException denied, 2: KeyAlreadyExistsException taken)
  string beginUpdateBlob(1: string key) throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound)
  void uploadBlobChunk(1: string session, 2: binary chunk) throws (1: AuthorizationException denied)
  void finishBlobUpload(1: string session) throws (1: AuthorizationException denied)
  void cancelBlobUpload(1: string session) throws (1: AuthorizationException denied)
  void setBlobMeta(1: string key, 2: SettableBlobMeta meta)
    throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound)
  void deleteBlob(1: string key)
    throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound, 3: IllegalStateException inUse)
  ListBlobsResult listBlobs(1: string session)
  i32 getBlobReplication(1: string key) throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound)
  i32 updateBlobReplication(1: string key, 2: i32 replication)
    throws (1: AuthorizationException denied, 2: KeyNotFoundException notFound)
  void createStateInZookeeper(1: string key)
  bool isRemoteBlobExists(1: string blobKey) throws (1: AuthorizationException denied)

  // These are Gale's own too. The strings that they return are JSON: states.go has the types.
  string getStates() throws (1: AuthorizationException denied)
  string getStateEntries(1: string name, 2: string jsonQuery) throws (1: AuthorizationException denied)
  string saveState(1: string name, 2: string savepoint) throws (1: AuthorizationException denied)
  string restoreState(1: string name, 2: string jsonSource) throws (1: AuthorizationException denied)
  void dropState(1: string name, 2: string savepoint, 3: bool discardRows) throws (1: AuthorizationException denied)
  binary readStateFile(1: string name, 2: string jsonFile, 3: i64 offset) throws (1: AuthorizationException denied)
  i64 beginStateImport(1: string name, 2: bool discardRows) throws (1: AuthorizationException denied)
  string importStateFile(1: string name, 2: string file, 3: string location) throws (1: AuthorizationException denied)
}
