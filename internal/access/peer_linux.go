package access

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// These are the messages of sock_diag(7). Ports and addresses are in network order, and the rest in this machine's.
type (
	diagID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                uint64
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               diagID
	}
	diagAnswer struct {
		Header     unix.NlMsghdr
		_          [4]byte
		ID         diagID
		_          [3]uint32
		UID, Inode uint32
	}
)

const (
	anyState  = ^uint32(0)
	anyCookie = ^uint64(0)
	// diagAnswerBytes leaves room for the attributes that follow an answer.
	diagAnswerBytes = 1024
)

var errNoSocket = errors.New("the kernel has no such socket")

// lookUpSocket asks the kernel for one TCP socket by its addresses. That also finds an IPv6 socket with IPv4 addresses.
func lookUpSocket(local, remote netip.AddrPort) (socket, error) {
	request := newDiagRequest(local, remote)
	data, err := askKernel(request)
	if err != nil {
		return socket{}, err
	}
	var answer diagAnswer
	_, err = binary.Decode(data, binary.NativeEndian, &answer)
	// If there is no such connection, the kernel answers with a listener on that port, which has no remote one.
	if err != nil || answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY || answer.ID.RemotePort != request.ID.RemotePort {
		return socket{}, errNoSocket
	}
	return socket{uid: int(answer.UID), hasInode: answer.Inode != 0}, nil
}

func newDiagRequest(local, remote netip.AddrPort) diagRequest {
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anyState, ID: diagID{Cookie: anyCookie}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], remote.Port())
	copy(request.ID.Local[:], local.Addr().Unmap().AsSlice())
	copy(request.ID.Remote[:], remote.Addr().Unmap().AsSlice())
	return request
}

// askKernel never waits, since the kernel answers within the call that sends the request.
func askKernel(request diagRequest) ([]byte, error) {
	data, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return nil, err
	}
	link, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(link)
	// Once connected, the socket takes messages from the kernel alone.
	if err := unix.Connect(link, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	if _, err := unix.Write(link, data); err != nil {
		return nil, err
	}
	answer := make([]byte, diagAnswerBytes)
	size, err := unix.Read(link, answer)
	if err != nil {
		return nil, err
	}
	return answer[:size], nil
}
