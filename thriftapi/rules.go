package thriftapi

import (
	"bytes"
	"context"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// A rule says who may make a call, and which field of its result is an AuthorizationException, or 0 if none is.
type rule struct {
	access.Rule
	deniedField int16
}

// rules has every call. Downloads are for admins because a topology's files hold its secrets.
var rules = map[string]rule{
	"beginFileUpload":        {access.Admins, 1},
	"uploadChunk":            {access.Admins, 1},
	"finishFileUpload":       {access.Admins, 1},
	"getBlobMeta":            {access.Admins, 1},
	"beginBlobDownload":      {access.Admins, 1},
	"downloadBlobChunk":      {access.Admins, 1},
	"submitTopology":         {access.Admins, 3},
	"submitTopologyWithOpts": {access.Admins, 3},
	"killTopology":           {access.Admins, 2},
	"killTopologyWithOpts":   {access.Admins, 2},
	"activate":               {access.Admins, 2},
	"deactivate":             {access.Admins, 2},
	"rebalance":              {access.Admins, 3},
	"setLogConfig":           {access.Admins, 0},
	"setDrained":             {access.Admins, 1},
	"skipTransaction":        {access.Admins, 1},
	"resetTransactions":      {access.Admins, 1},
	"getStateEntries":        {access.Admins, 1},
	"saveState":              {access.Admins, 1},
	"restoreState":           {access.Admins, 1},
	"dropState":              {access.Admins, 1},
	"readStateFile":          {access.Admins, 1},
	"beginStateImport":       {access.Admins, 1},
	"importStateFile":        {access.Admins, 1},

	"beginCreateBlob":        {access.Admins, 1},
	"beginUpdateBlob":        {access.Admins, 1},
	"uploadBlobChunk":        {access.Admins, 1},
	"finishBlobUpload":       {access.Admins, 1},
	"cancelBlobUpload":       {access.Admins, 1},
	"setBlobMeta":            {access.Admins, 1},
	"deleteBlob":             {access.Admins, 1},
	"updateBlobReplication":  {access.Admins, 1},
	"createStateInZookeeper": {access.Admins, 0},
	"listBlobs":              {access.Admins, 0},
	"getBlobReplication":     {access.Readers, 1},
	"isRemoteBlobExists":     {access.Readers, 1},

	"isTopologyNameAllowed":         {access.Readers, 1},
	"getLogConfig":                  {access.Readers, 0},
	"getNimbusConf":                 {access.Readers, 1},
	"getTopologyConf":               {access.Readers, 2},
	"getTopology":                   {access.Readers, 2},
	"getUserTopology":               {access.Readers, 2},
	"getLeader":                     {access.Readers, 1},
	"getClusterInfo":                {access.Readers, 1},
	"getTopologySummaries":          {access.Readers, 1},
	"getTopologySummary":            {access.Readers, 2},
	"getTopologySummaryByName":      {access.Readers, 2},
	"getTopologyInfo":               {access.Readers, 2},
	"getTopologyInfoWithOpts":       {access.Readers, 2},
	"getTopologyInfoByName":         {access.Readers, 2},
	"getTopologyInfoByNameWithOpts": {access.Readers, 2},
	"getTopologyPageInfo":           {access.Readers, 2},
	"getComponentPageInfo":          {access.Readers, 2},
	"getSupervisorPageInfo":         {access.Readers, 2},
	"getOwnerResourceSummaries":     {access.Readers, 1},
	"getTopologyHistory":            {access.Readers, 1},
	"getStates":                     {access.Readers, 1},
	"getTransactionNames":           {access.Readers, 1},
	"getTransactionRecord":          {access.Readers, 1},
}

// denial is the reply that refuses c, written without reading its arguments.
func (c call) denial(ctx context.Context, reason error) []byte {
	field := rules[c.name].deniedField
	if field == 0 {
		return c.exception(ctx, thrift.INTERNAL_ERROR, "not authorized: %v", reason)
	}
	var message bytes.Buffer
	protocol := protocolOn(&message) // writes to memory cannot fail
	_ = protocol.WriteMessageBegin(ctx, c.name, thrift.REPLY, c.sequence)
	_ = protocol.WriteFieldBegin(ctx, "denied", thrift.STRUCT, field)
	_ = (&wire.AuthorizationException{Msg: reason.Error()}).Write(ctx, protocol)
	_ = protocol.WriteFieldStop(ctx)
	return message.Bytes()
}
