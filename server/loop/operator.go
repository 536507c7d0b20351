package loop

import "github.com/cked/cked"

// RunOperator runs an operator's commands in turn, from the first, which the caller has taken and
// recorded. Each later one runs only once it is recorded too.
func RunOperator(operator cked.Operator, first cked.Commander, run, record func(cked.Commander) error) error {
	for command := first; ; {
		if err := run(command); err != nil {
			return err
		}
		command = operator.NextCommand()
		if command == nil {
			return nil
		}
		if err := record(command); err != nil {
			return err
		}
	}
}
