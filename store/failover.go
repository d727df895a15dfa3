package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// An operation starts on the node that received its request. When that node
// leaves or its lease ends, River hands the operation to one of the others.

// resumeJob offers an open root to whichever node takes the job. It is done once that node
// has tried to claim the root. If that fails the root is offered again, so a job need not be retried.
type resumeJob struct {
	RootID string `json:"root_id"`
}

func (resumeJob) Kind() string { return "resume" }

type purgeJob struct{}

func (purgeJob) Kind() string { return "purge" }

// jobsAtOnce is small, so that a dead node's operations spread over the others.
const jobsAtOnce = 16

func (n *clusterNode) newJobClient() (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[resumeJob]) error {
		n.duties.Resume(job.Args.RootID)
		return nil
	}))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[purgeJob]) error {
		n.duties.Purge(ctx)
		return nil
	}))
	purge := func() (river.JobArgs, *river.InsertOpts) {
		return purgeJob{}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByPeriod: purgeEvery}}
	}
	return river.NewClient(riverpgxv5.New(n.db.pool), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: jobsAtOnce}},
		// Only River's leader inserts these. A new leader starts with one, so that frequent restarts cannot put it off.
		PeriodicJobs:  []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(purgeEvery), purge, &river.PeriodicJobOpts{RunOnStart: true})},
		FetchCooldown: time.Millisecond, JobTimeout: purgeEvery, MaxAttempts: 1, CompletedJobRetentionPeriod: time.Hour,
		Logger: slog.New(quiet{n.log.Handler()}),
	})
}

// quiet passes on only warnings and errors.
type quiet struct{ slog.Handler }

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.Handler.Enabled(ctx, level)
}

func (n *clusterNode) watchOthers() {
	repeat(n.working, n.beat, nil, func() {
		ctx, cancel := context.WithTimeout(n.working, n.term)
		defer cancel()
		if err := n.lookForOrphans(ctx); err != nil && n.working.Err() == nil {
			n.log.Debug("could not look for work that has lost its node", "error", err)
		}
	})
}

// reviewClaims catches the operation whose first commit went through after the node had given it up for lost.
func (n *clusterNode) reviewClaims() {
	repeat(n.working, 4*n.term, nil, func() {
		var open []string
		_ = n.store.list(n.working, &open, `SELECT id FROM roots WHERE open AND owner = ?`, n.Lease().ID) // there is a next time
		for _, rootID := range open {
			n.duties.Resume(rootID)
		}
	})
}

// unoffered selects the open roots that have no owner, and have not been offered within the time $1.
const unoffered = `open AND owner IS NULL AND coalesce(offered_at < now() - $1::interval, true)`

func (n *clusterNode) lookForOrphans(ctx context.Context) error {
	var expired, orphans bool
	err := n.db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM nodes WHERE expires_at <= now()),
		EXISTS (SELECT FROM roots WHERE `+unoffered+`)`, n.term/2).Scan(&expired, &orphans)
	if err != nil || !expired && !orphans {
		return err
	}
	// A node that froze in the middle of a write would hold its locks for ever.
	_, err = n.db.pool.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
		AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND query_start < now() - $1::interval`, n.term/2)
	if err != nil {
		return err
	}
	return n.handOver(ctx)
}

// handOver removes the nodes whose leases have ended, fences off their writes, and offers their operations to the rest.
func (n *clusterNode) handOver(ctx context.Context) error {
	return pgx.BeginFunc(ctx, n.db.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '1s'`); err != nil {
			return err
		}
		// This lock keeps them from claiming anything more.
		gone, err := column(tx.Query(ctx, `SELECT id FROM nodes WHERE expires_at <= now() FOR UPDATE SKIP LOCKED`))
		if err != nil {
			return err
		}
		if len(gone) > 0 {
			var batch pgx.Batch
			batch.Queue(`UPDATE roots SET owner = NULL, epoch = epoch + 1, offered_at = NULL WHERE owner = ANY ($1)`, gone)
			batch.Queue(`DELETE FROM nodes WHERE id = ANY ($1)`, gone)
			batch.Queue(`SELECT pg_notify(`+channel+`, $1)`, newsOfAnything)
			if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
				return err
			}
		}
		orphans, err := column(tx.Query(ctx, `UPDATE roots SET offered_at = now() WHERE `+unoffered+` RETURNING id`, n.term/2))
		if err != nil || len(orphans) == 0 {
			return err
		}
		jobs := make([]river.InsertManyParams, len(orphans))
		for i, id := range orphans {
			jobs[i].Args = resumeJob{id}
		}
		n.log.Info("offering operations that have lost their node to the others", "operations", len(jobs))
		_, err = n.jobs.InsertManyTx(ctx, tx, jobs)
		return err
	})
}

func column(rows pgx.Rows, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
