package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

const (
	pause        = 100 * time.Millisecond // between two writes
	writesPerDay = 100
	products     = 20
	customers    = 50
)

// A load that is applied twice shows in orders and in revenue, and one out of order in customers.
var tables = []string{
	`CREATE TABLE orders (day DATE NOT NULL, id INT, product INT, cents INT) DUPLICATE KEY (day, id)
		PARTITION BY RANGE (day) () DISTRIBUTED BY HASH (id) BUCKETS 2`,
	`CREATE TABLE revenue (product INT, cents BIGINT SUM) AGGREGATE KEY (product)
		DISTRIBUTED BY HASH (product) BUCKETS 2`,
	`CREATE TABLE customers (id INT, name VARCHAR(32), last_order INT) UNIQUE KEY (id)
		DISTRIBUTED BY HASH (id) BUCKETS 2 PROPERTIES ("enable_unique_key_merge_on_write" = "true")`,
}

// A shop is the write load. Its days pass quickly, and each has a partition of orders.
type shop struct {
	pair   *trial.Pair
	today  time.Time
	writes int
	loads  atomic.Int64
}

// openShop creates the tables, with some rows for the job's first copy.
func openShop(ctx context.Context, pair *trial.Pair) (*shop, error) {
	const stock = 10
	s := &shop{pair: pair, today: time.Now().UTC()}
	err := pair.Exec(ctx, tables...)
	for err == nil && s.writes < stock {
		err = s.write(ctx)
	}
	return s, err
}

// trade writes until ctx ends. It finishes the write under way, so that the source is then idle.
func (s *shop) trade(ctx context.Context) (err error) {
	for err == nil && clock.Sleep(ctx, pause) == nil {
		err = s.write(context.WithoutCancel(ctx))
	}
	return err
}

func (s *shop) write(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.writes%writesPerDay == 0 {
		if err := s.pair.Exec(ctx, s.nextDay()); err != nil {
			return err
		}
	}
	s.writes++
	if err := s.pair.Exec(ctx, s.nextLoad()...); err != nil {
		return err
	}
	s.loads.Add(1)
	return nil
}

func (s *shop) nextDay() string {
	s.today = s.today.AddDate(0, 0, 1)
	return fmt.Sprintf(`ALTER TABLE orders ADD PARTITION p%s VALUES LESS THAN ("%s")`,
		s.today.Format("20060102"), s.today.AddDate(0, 0, 1).Format(time.DateOnly))
}

// nextLoad returns the statements of one transaction.
func (s *shop) nextLoad() []string {
	product, customer, cents := rand.IntN(products), rand.IntN(customers), 100+rand.IntN(9900)
	order := fmt.Sprintf("'%s', %d, %d, %d", s.today.Format(time.DateOnly), s.writes, product, cents)
	switch {
	case s.writes%13 == 0: // Doris takes a transaction over several tables only as INSERT ... SELECT
		return []string{
			"BEGIN",
			"INSERT INTO orders SELECT " + order,
			fmt.Sprintf("INSERT INTO revenue SELECT %d, %d", product, cents),
			"COMMIT",
		}
	case s.writes%17 == 0:
		return []string{fmt.Sprintf("DELETE FROM customers WHERE id = %d", customer)}
	case s.writes%3 == 0:
		return []string{fmt.Sprintf("INSERT INTO customers VALUES (%d, 'customer %[1]d', %d)", customer, s.writes)}
	case s.writes%3 == 1:
		return []string{"INSERT INTO orders VALUES (" + order + ")"}
	}
	return []string{fmt.Sprintf("INSERT INTO revenue VALUES (%d, %d)", product, cents)}
}
