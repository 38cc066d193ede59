package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

// hiddenHost is where the workers of a [delayedGale] really listen, as if behind NAT.
const hiddenHost = "127.0.0.99"

// A delayedGale has a proxy on each slot's advertised address, which delays both directions of every link.
type delayedGale struct {
	*galeSystem
	delay      time.Duration
	listeners  []net.Listener
	goroutines sync.WaitGroup
}

func (b *bench) startDelayedGale(ctx context.Context, delay time.Duration) (system, error) {
	g, err := b.startGale(ctx, nil)
	if err != nil {
		return nil, err
	}
	d := &delayedGale{galeSystem: g, delay: delay}
	if err := d.addSupervisor(ctx); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *delayedGale) addSupervisor(ctx context.Context) error {
	d.cluster.Config[config.BindAddress.Name] = hiddenHost
	node, err := d.cluster.AddSupervisor(ctx, 2)
	if err != nil {
		return err
	}
	var conf config.Config
	written, err := os.ReadFile(filepath.Join(node.Dir, "storm.yaml"))
	if err = errors.Join(err, conf.UnmarshalJSON(written)); err != nil {
		return err
	}
	for _, port := range config.SlotPorts.Get(conf) {
		listener, err := network.Listen(ctx, config.Config{config.LocalHostname.Name: node.Host}, port)
		if err != nil {
			return err
		}
		d.listeners = append(d.listeners, listener)
		d.goroutines.Go(func() { d.proxy(ctx, listener, network.Address(hiddenHost, port)) })
	}
	return d.cluster.AwaitDaemons(ctx)
}

func (d *delayedGale) proxy(ctx context.Context, listener net.Listener, target string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := network.Dial(ctx, target)
		if err != nil {
			_ = near.Close() // the worker is not up yet, and its peer will dial again
			continue
		}
		d.goroutines.Go(func() { d.forward(near, far) })
		d.goroutines.Go(func() { d.forward(far, near) })
	}
}

// forward has room for more than any window, so that it adds delay and no limit of its own.
func (d *delayedGale) forward(from, to net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	const chunkBytes, chunks = 256 << 10, 4096
	underWay, spare := make(chan chunk, chunks), make(chan []byte, chunks+2)
	d.goroutines.Go(func() {
		defer to.Close()
		for c := range underWay {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the other direction notices a broken connection
			spare <- c.data
		}
	})
	defer close(underWay)
	for {
		var buffer []byte
		select {
		case buffer = <-spare:
		default:
			buffer = make([]byte, chunkBytes)
		}
		n, err := from.Read(buffer[:chunkBytes])
		if err != nil {
			return
		}
		underWay <- chunk{buffer[:n], time.Now().Add(d.delay)}
	}
}

func (d *delayedGale) close() error {
	err := d.galeSystem.close()
	for _, listener := range d.listeners {
		err = errors.Join(err, listener.Close())
	}
	d.goroutines.Wait()
	return err
}
