package inert

import (
	"context"
	"errors"
	"fmt"

	"github.com/grantwire/grantwire/internal/search"
)

// lastWords differ in length and in their letters. They all sort after most keys, so
// they land in one place even where a writer sorts.
var lastWords = []string{"xylem", "yarrow", "zebrawood", "yucca", "zinnia", "yew"}

// Runner judges what write gives for each text: Carried with a wire, Refused, or a
// failure of its own. It learns the ordinary output when it is first called.
func Runner(reader Reader, ordinary []string, write search.Runner) search.Runner {
	if len(ordinary) == 0 {
		ordinary = lastWords
	}
	r := &runner{reader: reader, write: write}
	for _, text := range ordinary {
		r.ordinary = append(r.ordinary, search.Input{Parts: []string{text}})
	}
	return r.run
}

type runner struct {
	reader   Reader
	write    search.Runner
	ordinary []search.Input
	judge    *Judge
}

func (r *runner) run(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
	// If the writer takes no ordinary text, the search has a better way to say so.
	var unproven error
	if r.judge == nil {
		unproven = r.learn(ctx)
	}
	outcomes, err := r.write(ctx, inputs)
	if err != nil {
		return nil, err
	}
	learned := false
	for i := range outcomes {
		o := &outcomes[i]
		if o.Verdict != search.Carried {
			continue
		} else if unproven != nil {
			return nil, unproven
		}
		change, err := r.judge.Compare(o.Wire)
		// A change may be only the time or the id of a new process, so look again once.
		if change != nil && !learned {
			if err := r.learn(ctx); err != nil {
				return nil, err
			}
			learned = true
			change, err = r.judge.Compare(o.Wire)
		}
		switch {
		case err != nil && r.judge.Excuses(inputs[i].Parts[0]):
			o.Verdict = search.Undecodable
		case err != nil:
			o.Verdict, o.Message = search.Unreadable, err.Error()
		case change != nil:
			o.Verdict, o.Got, o.Second = search.Violated, describe(change.Gained), describe(change.Lost)
		}
	}
	return outcomes, nil
}

// learn writes the ordinary texts. The first time, it wants two of them to give
// outputs of one structure.
func (r *runner) learn(ctx context.Context) error {
	outcomes, err := r.write(ctx, r.ordinary)
	if err != nil {
		return err
	}
	judge, texts := r.judge, map[string]bool{}
	for i, o := range outcomes {
		if o.Verdict != search.Carried {
			continue
		}
		if judge == nil {
			judge, err = NewJudge(r.reader, o.Wire)
		} else {
			err = judge.Learn(o.Wire)
		}
		if err == nil {
			texts[r.ordinary[i].Parts[0]] = true
		} else if r.judge == nil && !errors.Is(err, ErrForm) {
			return search.UnprovenError(fmt.Sprintf("even for ordinary text, the reader refuses the output. "+
				"Check that it is whole, and in the reader's language.\nwire:  %+.300q\nerror: %+q", o.Wire, err.Error()))
		}
	}
	if r.judge == nil && len(texts) < 2 {
		return search.UnprovenError("it takes two ordinary texts with the same structure " +
			"to see where the text goes. Give several examples of ordinary text that the writer accepts.")
	}
	r.judge = judge
	return nil
}
