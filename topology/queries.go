package topology

import (
	"fmt"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/queries"
)

// addQueries notes the states that are queryable, once their bolts' groupings are known. Package stream has noted those of
// its operators, whose keys it encodes in its own way.
func (c *component) addQueries() {
	if config.KeyType.Get(c.Config) != "" {
		return
	}
	plan := c.builder.plan
	for _, declaration := range plan.State.Declarations[c.ID] {
		if declaration.QueryMark() == nil {
			continue
		}
		state, _ := declaration.State() // one with a problem is not among the declarations
		queryable, err := queries.OfBolt(&c.Component, state, *declaration.QueryMark())
		if err != nil {
			c.problem(fmt.Sprintf("cannot answer queries of state %q: %v", state.Name, err))
			continue
		}
		plan.Queries = append(plan.Queries, queryable)
	}
}
