package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// This file finds the rows that break a deferred constraint in PostgreSQL, whose error at the commit names no row.

const (
	checkNow   = "SET CONSTRAINTS ALL IMMEDIATE"
	checkLater = "SET CONSTRAINTS ALL DEFERRED"
	// maxRowsTogether limits the rows that [delivery.tryTogether] writes in all, which grow with the square of the bad ones.
	maxRowsTogether = 100_000
)

// findDeferredInPostgres writes the rows again with every constraint checked at once. That also fails good rows which need
// one another, so those that have failed are tried again, first in turn and then together.
func findDeferredInPostgres(ctx context.Context, d *delivery) error {
	err := d.session.run(ctx, checkNow)
	if !judgePostgres(err).mayBeARow() {
		return err
	}
	err = d.session.run(ctx, "ROLLBACK TO SAVEPOINT "+beforeRows, checkNow, "SAVEPOINT "+beforeStatement)
	if err != nil {
		return err
	}
	refusedBefore := maps.Clone(d.refused)
	err = d.searchAll(ctx, d.encoded())
	if err != nil {
		return err
	}
	var suspects []row
	for _, index := range slices.Sorted(maps.Keys(d.refused)) {
		if _, isSettled := refusedBefore[index]; !isSettled {
			suspects = append(suspects, d.refused[index].row)
		}
	}
	suspects, err = d.tryInTurn(ctx, suspects)
	if err == nil {
		err = d.tryTogether(ctx, suspects)
	}
	if err != nil || len(d.refused) > 0 {
		return err
	}
	// No row is bad after all, as when a missing parent has just been added. What is committed must be in the batch's order.
	err = d.session.run(ctx, "ROLLBACK TO SAVEPOINT "+beforeRows)
	if err != nil {
		return err
	}
	return d.writeAll(ctx)
}

// tryInTurn tries refused rows again for as long as that lets any more in. It returns the others, in the batch's order.
func (d *delivery) tryInTurn(ctx context.Context, suspects []row) ([]row, error) {
	for tried := 0; tried != len(suspects); {
		tried = len(suspects)
		slices.Reverse(suspects) // a chain of references then takes one pass, whichever way it runs
		d.pardon(suspects)
		err := d.searchAll(ctx, slices.Values(suspects))
		if err != nil {
			return nil, err
		}
		suspects = slices.DeleteFunc(suspects, func(r row) bool { return !d.isRefused(r.index) })
	}
	slices.SortFunc(suspects, func(a, b row) int { return a.index - b.index })
	return suspects, nil
}

// tryTogether pardons the refused rows that are good together. While they fail, it leaves out those that have failed alone
// with that very complaint. If there is none, all stay refused. It leaves nothing written.
func (d *delivery) tryTogether(ctx context.Context, suspects []row) error {
	for written := len(suspects); len(suspects) > 1 && written <= maxRowsTogether; written += len(suspects) {
		cause := d.writeTogether(ctx, suspects)
		if cause != nil && !judgePostgres(cause).mayBeARow() {
			return cause
		}
		err := d.session.run(ctx, "ROLLBACK TO SAVEPOINT "+beforeStatement)
		if err != nil {
			return err
		}
		if cause == nil {
			d.pardon(suspects)
			return nil
		}
		before, complaint := len(suspects), complaintOf(cause)
		suspects = slices.DeleteFunc(suspects, func(r row) bool { return complaintOf(d.refused[r.index].cause) == complaint })
		if len(suspects) == before {
			return nil
		}
	}
	return nil
}

func (d *delivery) writeTogether(ctx context.Context, rows []row) error {
	err := d.session.run(ctx, checkLater)
	if err != nil {
		return err
	}
	for chunk := range d.plan.chunks(slices.Values(rows)) {
		err = d.write(ctx, chunk)
		if err != nil {
			return err
		}
	}
	return d.session.run(ctx, checkNow)
}

func (d *delivery) pardon(rows []row) {
	for _, r := range rows {
		delete(d.refused, r.index)
	}
}

// complaintOf returns the server's message with its detail, which names the key. Only a field of the driver's type has that.
func complaintOf(err error) string {
	reply, isReply := errors.AsType[postgresError](err)
	if !isReply {
		return err.Error()
	}
	fields := reflect.Indirect(reflect.ValueOf(reply))
	if fields.Kind() != reflect.Struct {
		return reply.Error()
	}
	return fmt.Sprint(reply, fields.FieldByName("Detail"))
}
