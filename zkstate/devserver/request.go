package devserver

type opcode int32

const (
	opClose       opcode = -11
	opError       opcode = -1
	opCreate      opcode = 1
	opDelete      opcode = 2
	opExists      opcode = 3
	opGetData     opcode = 4
	opSetData     opcode = 5
	opGetACL      opcode = 6
	opSetACL      opcode = 7
	opGetChildren opcode = 8
	opSync        opcode = 9
	opPing        opcode = 11
	// opGetChildrenStat is opGetChildren with the parent's stat in the reply.
	opGetChildrenStat opcode = 12
	opCheck           opcode = 13
	opMulti           opcode = 14
	opSetAuth         opcode = 100
	opSetWatches      opcode = 101
)

// A code is the outcome of an operation.
type code int32

const (
	codeOK              code = 0
	codeNotAttempted    code = -2
	codeUnimplemented   code = -6
	codeBadArguments    code = -8
	codeNoNode          code = -101
	codeNoAuth          code = -102
	codeBadVersion      code = -103
	codeEphemeralParent code = -108
	codeNodeExists      code = -110
	codeNotEmpty        code = -111
	codeInvalidACL      code = -114
	codeAuthFailed      code = -115
)

// A handshake is the first request on a connection.
type handshake struct {
	lastZxidSeen  int64
	timeoutMillis int32
	sessionID     int64 // 0 asks for a new session
	password      []byte
}

func decodeHandshake(frame []byte) (handshake, error) {
	d := &decoder{rest: frame}
	d.int32() // the protocol's version, which has never changed
	h := handshake{lastZxidSeen: d.int64(), timeoutMillis: d.int32(), sessionID: d.int64(), password: d.bytes()}
	return h, d.err
}

// A request is one operation. Which fields it uses depends on op.
type request struct {
	op      opcode
	path    string
	data    []byte
	acl     []grant
	flags   int32
	version int32
	watch   bool

	steps   []request    // opMulti
	scheme  string       // opSetAuth, whose credentials are in data
	watches savedWatches // opSetWatches
}

// decodeRequest reads any request after the handshake. An unknown opcode is no error: it is answered as unimplemented.
func decodeRequest(frame []byte) (xid int32, r request, err error) {
	d := &decoder{rest: frame}
	xid = d.int32()
	r = d.request(opcode(d.int32()))
	return xid, r, d.err
}

func (d *decoder) request(op opcode) request {
	r := request{op: op}
	switch op {
	case opCreate:
		r.path, r.data, r.acl, r.flags = d.string(), d.bytes(), d.acl(), d.int32()
	case opDelete, opCheck:
		r.path, r.version = d.string(), d.int32()
	case opExists, opGetData, opGetChildren, opGetChildrenStat:
		r.path, r.watch = d.string(), d.bool()
	case opSetData:
		r.path, r.data, r.version = d.string(), d.bytes(), d.int32()
	case opGetACL, opSync:
		r.path = d.string()
	case opSetACL:
		r.path, r.acl, r.version = d.string(), d.acl(), d.int32()
	case opMulti:
		r.steps = d.steps()
	case opSetAuth:
		_, r.scheme, r.data = d.int32(), d.string(), d.bytes()
	case opSetWatches:
		r.watches = savedWatches{
			zxid:     d.int64(),
			data:     decodeList(d, d.string),
			missing:  decodeList(d, d.string),
			children: decodeList(d, d.string),
		}
	default:
	}
	return r
}

func (d *decoder) steps() (steps []request) {
	for d.err == nil {
		op, done, _ := opcode(d.int32()), d.bool(), d.int32()
		switch {
		case done:
			return steps
		case op == opCreate, op == opDelete, op == opSetData, op == opCheck:
			steps = append(steps, d.request(op))
		default:
			d.err = errMalformed
		}
	}
	return nil
}
