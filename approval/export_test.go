package approval

import (
	"context"
	"time"
)

// SignYesAt signs what Approve may refuse to.
func SignYesAt(a *Approver, r Request, at time.Time) Decision {
	d, _ := a.sign(context.Background(), answer{r.digest[:], true, at.Unix(), ""})
	return d
}
