package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// abortTime is how long a producer that is being given up may take to abort its transaction.
const abortTime = 2 * time.Second

// A producer writes one writer's batches, each in a transaction with its receipt. Opening it fences off every earlier
// producer of that writer and settles what they left open, so the last receipt then tells which batches are written.
type producer struct {
	settings SinkConfig
	writer   string
	client   *kgo.Client
	close    func()
	// last is the number of the latest batch that has been committed, or -1.
	last int64
	// hasLostEnding says that a request to end a transaction got no answer. It may still be on its way, and brokers before
	// Kafka 4 would apply it to the producer's next transaction.
	hasLostEnding atomic.Bool
}

func openProducer(ctx context.Context, settings SinkConfig, writer string) (*producer, error) {
	p := &producer{settings: settings, writer: writer}
	var err error
	p.client, err = settings.Cluster.connect(
		kgo.TransactionalID(p.id()), kgo.TransactionTimeout(settings.TransactionTimeout), kgo.WithHooks(p),
		kgo.ProducerBatchMaxBytes(maxUnwrittenBytes), // the broker judges a record's size
		kgo.RecordPartitioner(receiptsFirst{settings.Receipts, kgo.StickyKeyPartitioner(nil)}),
		kgo.RetryBackoffFn(quickBackoff),
	)
	if err != nil {
		return nil, err
	}
	p.close = sync.OnceFunc(p.client.Close)

	ctx, cancel := context.WithTimeout(ctx, settings.TransactionTimeout+requestTimeout)
	defer cancel()
	err = ensureReceipts(ctx, p.client, settings.Receipts)
	if err == nil {
		err = p.fence(ctx)
	}
	if err == nil {
		p.last, err = lastReceipt(ctx, p.client, settings.Receipts, writer)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *producer) id() string { return "gale-" + p.writer }

// quickBackoff starts low, since a transaction that follows another closely is often told to try again.
func quickBackoff(tries int) time.Duration { return 10 * time.Millisecond << min(max(tries-1, 0), 7) }

func (p *producer) fence(ctx context.Context) error {
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		return fmt.Errorf("taking the transactional id %s, which needs the right to write it: %w", p.id(), err)
	}
	return nil
}

// OnBrokerE2E makes the producer a [kgo.HookBrokerE2E].
func (p *producer) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, exchange kgo.BrokerE2E) {
	if kmsg.Key(key) == kmsg.EndTxn && exchange.Err() != nil {
		p.hasLostEnding.Store(true)
	}
}

// transact commits what write produces, with the receipt of a batch. After an error it is not known whether it has.
func (p *producer) transact(lifetime context.Context, number int64, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(lifetime, p.settings.TransactionTimeout)
	defer cancel()
	// Nothing else makes the client give up records that it has sent.
	defer context.AfterFunc(ctx, p.close)()

	err := p.client.BeginTransaction()
	if err == nil {
		err = write(ctx)
	}
	if err == nil {
		err = p.writeReceipt(ctx, number)
	}
	if err == nil {
		err = p.commit(ctx, number)
	} else {
		p.abort(ctx)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("a batch was not written within the sink's TransactionTimeout of %v: %w", p.settings.TransactionTimeout, err)
	}
	return err
}

func (p *producer) writeReceipt(ctx context.Context, number int64) error {
	err := p.client.ProduceSync(ctx, receipt(p.settings.Receipts, p.writer, number)).FirstErr()
	if err != nil {
		return fmt.Errorf("writing a receipt to the topic %s: %w", p.settings.Receipts, err)
	}
	return nil
}

func (p *producer) commit(ctx context.Context, number int64) error {
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a Kafka transaction: %w", err)
	}
	p.last = number
	return nil
}

// abort only spares readers a wait. If it fails, the next producer or the timeout aborts the transaction.
func (p *producer) abort(ctx context.Context) {
	brief, cancel := context.WithTimeout(ctx, abortTime)
	defer cancel()
	_ = p.client.EndTransaction(brief, kgo.TryAbort)
}
