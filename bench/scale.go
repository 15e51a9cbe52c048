package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

const (
	fewSessions, longEvents = 100, 100_000
	pageSize, pageReads     = 50, 20
	sameCost                = 1.5
	longSession             = "thelongonexx"
)

// scale compares a home of few sessions with one of many. Each has one very long one.
func scale(ctx context.Context, l *lab) (s section, err error) {
	if l.sessions == 0 {
		return s, nil
	}
	var services []service
	for _, count := range []int{fewSessions, l.sessions} {
		progress("Filling a home with %d sessions", count)
		service := l.reeveService(fmt.Sprint(count, "-sessions"))
		if err := fill(ctx, filepath.Join(service.home, "reeve"), "/project", count, longEvents); err != nil {
			return s, err
		}
		services, s.columns = append(services, service), append(s.columns, fmt.Sprint(count, " sessions"))
	}
	var starts, pages, lists [2][]float64
	for range l.runs {
		for i, service := range services {
			r, err := service.start(ctx)
			if err != nil {
				return s, err
			}
			page, errPage := r.timeReads(ctx, fmt.Sprintf("/v1/sessions/%s/events?tail=%d", longSession, pageSize))
			list, errList := r.timeReads(ctx, fmt.Sprint("/v1/sessions?limit=", pageSize))
			if r.stop(); errPage != nil || errList != nil {
				return s, errors.Join(errPage, errList)
			}
			starts[i], pages[i], lists[i] = append(starts[i], milliseconds(r.ready)), append(pages[i], page), append(lists[i], list)
		}
	}
	for _, figure := range []struct {
		label string
		times [2][]float64
	}{{"The latest 50 of a session's 100,000 events", pages}, {"A list of 50 sessions", lists}, {"The server's start", starts}} {
		few, many := median(figure.times[0]), median(figure.times[1])
		s.rows = append(s.rows, row{figure.label, "%.2f ms", []float64{few, many}})
		s.targets = append(s.targets, target{fmt.Sprintf("%s costs at most 1.5 times as much with %d sessions", figure.label, l.sessions), "%.2f ms", many, few * sameCost})
	}
	return s, nil
}

// timeReads returns the median time, in milliseconds, to get a page, which must be full.
func (r *running) timeReads(ctx context.Context, path string) (float64, error) {
	var page op.Page[struct{}]
	if err := r.call(ctx, "GET "+path, nil, &page); err != nil || len(page.Items) != pageSize {
		return 0, cmp.Or(err, fmt.Errorf("%s has %d items", path, len(page.Items)))
	}
	times := make([]float64, pageReads)
	for i := range times {
		began := time.Now()
		if err := r.call(ctx, "GET "+path, nil, nil); err != nil {
			return 0, err
		}
		times[i] = milliseconds(time.Since(began))
	}
	return median(times), nil
}

// fill writes sessions straight into a home's store, as runs would have left them.
func fill(ctx context.Context, home, dir string, sessions, eventsInTheLast int) error {
	db, err := store.Open(ctx, home, op.Folds()...)
	if err != nil {
		return err
	}
	return errors.Join(db.Write(ctx, func(tx *store.Tx) error {
		for range sessions - 1 {
			if err := addSession(tx, store.NewID(), dir, 10); err != nil {
				return err
			}
		}
		return addSession(tx, longSession, dir, eventsInTheLast)
	}), db.Close())
}

func addSession(tx *store.Tx, id, dir string, events int) error {
	words := strings.Repeat("Some words of about the usual length. ", 5)
	errCreate := session.Create(tx, id, session.Created{Dir: dir, Title: "Session " + id, Agent: "builtin"})
	_, errPost := session.Post(tx, id, session.UserMessage{Source: session.FromPerson, Text: words})
	_, errDeliver := session.Deliver(tx, id, "")
	err := cmp.Or(errCreate, errPost, errDeliver, tx.Append(id, verify.RunStarted{Run: 1}))
	for n := 5; n < events && err == nil; n += 2 {
		call := &model.Call{ID: fmt.Sprint("call", n), Name: "bash", Arguments: []byte(`{"command":"make"}`)}
		said := model.Message{Role: model.Assistant, Parts: []model.Part{{Kind: model.TextPart, Text: words}, {Kind: model.CallPart, Call: call}}}
		err = tx.Append(id, session.AssistantMessage{Message: said}, session.ToolFinished{CallID: call.ID, Tool: call.Name, Status: session.ToolOK, Output: words})
	}
	return cmp.Or(err, tx.Append(id, verify.RunEnded{Run: 1, Outcome: session.Completed}))
}
