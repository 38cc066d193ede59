package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/topology/sink"
)

// Insert returns a sink that adds each row to a table, exactly once. The table is "name" or "schema.name", and must exist.
// The sink records its progress in the table gale_batches of the same schema, which it creates if it has to.
func Insert[T any](database Database, table string) func() sink.Sink[T] {
	return newSink[T](database, table, nil)
}

// Upsert is like [Insert], but a row replaces the one that has the same values in the key's columns. The table needs a
// primary key or a unique index on exactly those. Columns for which T has no field keep their values.
func Upsert[T any](database Database, table string, keyColumn string, moreKeyColumns ...string) func() sink.Sink[T] {
	return newSink[T](database, table, append([]string{keyColumn}, moreKeyColumns...))
}

type tableSink[T any] struct {
	link   link
	name   tableName
	key    []string
	fields []field
	// mistake is what is wrong with the constructor's arguments.
	mistake error
}

func newSink[T any](database Database, table string, key []string) func() sink.Sink[T] {
	d, databaseErr := database.dialect()
	fields, fieldsErr := fieldsOf(reflect.TypeFor[T](), valuerType)
	name := parseTableName(table)
	mistakes := []error{databaseErr, fieldsErr}
	if name.name == "" || strings.Contains(table, "\x00") {
		mistakes = append(mistakes, fmt.Errorf("%q is not a table's name", table))
	}
	for _, column := range key {
		if fieldsErr == nil && indexOfColumn(fields, column) < 0 {
			mistakes = append(mistakes, fmt.Errorf("%v has no field for the key's column %q: tag one `db:%[2]q`", reflect.TypeFor[T](), column))
		}
	}
	return func() sink.Sink[T] {
		return &tableSink[T]{link: link{database: database, dialect: d}, name: name, key: key, fields: fields, mistake: errors.Join(mistakes...)}
	}
}

func (s *tableSink[T]) Check() error { return s.mistake }

func (s *tableSink[T]) Close() error { return s.link.close() }

// maxContentionTries is how often one Write tries a batch that loses deadlocks, before it reports that.
const maxContentionTries = 10

func (s *tableSink[T]) Write(ctx context.Context, batch *sink.Batch[T]) error {
	if s.mistake != nil {
		return s.mistake
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 20 * time.Millisecond
	refused, err := backoff.Retry(ctx, func() (map[int]refusal, error) {
		refused, err := s.try(ctx, batch)
		if err != nil && !s.isContention(err) {
			err = backoff.Permanent(err)
		}
		return refused, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxContentionTries))
	if err != nil {
		return fmt.Errorf("writing to the table %s: %w", s.name.quoted(s.link.dialect.quoteMark), err)
	}
	for _, index := range slices.Sorted(maps.Keys(refused)) {
		batch.Refuse(index, refused[index].cause)
	}
	return nil
}

func (s *tableSink[T]) isContention(err error) bool { return s.link.dialect.judge(err) == contention }

// try stores the batch, unless it has been stored or has bad rows. It returns those.
func (s *tableSink[T]) try(ctx context.Context, batch *sink.Batch[T]) (map[int]refusal, error) {
	session, err := s.link.connect(ctx)
	if err != nil {
		return nil, err
	}
	t, err := s.prepare(ctx, session, batch)
	if err != nil {
		session.discard()
		return nil, s.advise(err, nil)
	}
	err = t.run(ctx, t.delivery.writeAll)
	if t.metBadRow(err) {
		_ = session.run(ctx, "ROLLBACK") // SQLite objects if the transaction has ended already
		err = t.run(ctx, t.delivery.search)
	}
	if err != nil {
		session.discard()
		return nil, s.advise(err, t.delivery.plan)
	}
	session.release()
	return t.delivery.refused, nil
}

// prepare looks at the tables anew for each batch, since they may be altered while the topology runs.
func (s *tableSink[T]) prepare(ctx context.Context, session *session, batch *sink.Batch[T]) (*transaction, error) {
	d := s.link.dialect
	err := session.run(ctx, d.setUp...)
	if err != nil {
		return nil, err
	}
	described, err := d.describe(ctx, session, s.name)
	if err != nil {
		return nil, err
	}
	if described == nil {
		return nil, errors.New("it does not exist, or the user may not see it: create it, or grant access. Its name is matched as it is written, in the same case")
	}
	p, err := newPlan(d, s.name, described, s.fields, s.key)
	if err != nil {
		return nil, err
	}
	m, err := openMarker(ctx, session, d, s.name.schema)
	if err != nil {
		return nil, err
	}
	records := func(yield func(int, reflect.Value) bool) {
		for index, record := range batch.Rows() {
			if !yield(index, reflect.ValueOf(&record).Elem()) {
				return
			}
		}
	}
	return &transaction{m, batch.Writer, batch.Number, &delivery{session, p, records, map[int]refusal{}}}, nil
}

// advise adds the fix to a database's error. The plan is nil if there is none yet.
func (s *tableSink[T]) advise(err error, p *plan) error {
	switch kind := s.link.dialect.judge(err); {
	case kind == noPermission:
		return fmt.Errorf("%w. Grant the user INSERT on the table, for an upsert also SELECT and UPDATE, and all three on %s", err, markerTable)
	case kind == noPartition:
		return fmt.Errorf("%w. Add a partition for that row, or one that takes all the rest", err)
	case kind == noUniqueKey && p != nil:
		return fmt.Errorf("%w. %w", err, p.noUniqueKey())
	}
	return err
}

// A transaction stores a batch together with its marker.
type transaction struct {
	marker   marker
	writer   string
	number   int64
	delivery *delivery
}

// run commits what write does, unless the batch has been stored before, or a row is refused. After an error the
// transaction may still be open. If that error is the commit's, it may also have been committed, which the marker will show.
func (t *transaction) run(ctx context.Context, write func(context.Context) error) error {
	session := t.delivery.session
	clear(t.delivery.refused)
	err := session.run(ctx, t.marker.dialect.begin...)
	if err != nil {
		return err
	}
	isNew, err := t.marker.claim(ctx, session, t.writer, t.number)
	if err != nil {
		return fmt.Errorf("updating %s: %w", markerTable, err)
	}
	if !isNew {
		return session.run(ctx, "ROLLBACK")
	}
	err = write(ctx)
	if err != nil {
		return err
	}
	if len(t.delivery.refused) > 0 {
		return session.run(ctx, "ROLLBACK")
	}
	return session.run(ctx, "COMMIT")
}

// metBadRow reports whether a run that returned err calls for a search.
func (t *transaction) metBadRow(err error) bool {
	if err != nil {
		return t.marker.dialect.judge(err).mayBeARow()
	}
	return len(t.delivery.refused) > 0
}
