package main

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/net/dns/dnsmessage"
)

// resolverOf knows only the names of the files in dir, each of which holds an IPv4 address. It uses no network.
func resolverOf(dir string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answer(server, dir)
		return client, nil
	}}
}

// answer serves one query, which on a stream follows its length.
func answer(conn net.Conn, dir string) {
	defer conn.Close()
	query := make([]byte, 1<<10)
	var message dnsmessage.Message
	if n, err := conn.Read(query); err != nil || message.Unpack(query[2:n]) != nil {
		return
	}
	message.Response, message.Authoritative = true, true
	question := message.Questions[0]
	name := question.Name.String()
	text, _ := os.ReadFile(filepath.Join(dir, name[:len(name)-1]))
	if address, err := netip.ParseAddr(string(text)); err != nil {
		message.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	if reply, err := message.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}
