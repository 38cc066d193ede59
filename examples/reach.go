package main

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
)

// reach answers how many different people follow someone who has posted a link. Each call is spread over all the tasks:
//
//	storm jar ./examples reach reach -c topology.workers=3
//	storm drpc-client reach example.com/kites
var reach = topology.Define("reach", func(b *topology.Builder, _ struct{}) error {
	links := drpc.Requests(b, "reach")
	posters := drpc.Each(links, "posters", 2, findPosters)
	followers := drpc.Each(posters, "followers", 6, findFollowers)
	counts := drpc.Gather(followers, "distinct", 4, func(person string) string { return person }, countDistinct)
	drpc.Return(counts, "sum", 2, addUp)
	return nil
})

func findPosters(_ context.Context, link string, emit func(string)) error {
	for _, person := range postersOf(link) {
		emit(person)
	}
	return nil
}

func findFollowers(_ context.Context, poster string, emit func(string)) error {
	for _, person := range followersOf(poster) {
		emit(person)
	}
	return nil
}

// countDistinct has every copy of its people, since they are gathered by name. So the tasks' counts can be added up.
func countDistinct(_ context.Context, people []string, emit func(int)) error {
	slices.Sort(people)
	emit(len(slices.Compact(people)))
	return nil
}

func addUp(_ context.Context, counts []int) (string, error) {
	sum := 0
	for _, count := range counts {
		sum += count
	}
	return strconv.Itoa(sum), nil
}

// postersOf and followersOf stand in for a database.
func postersOf(link string) []string     { return somePeople(link, 20) }
func followersOf(person string) []string { return somePeople(person, 200) }

// somePeople makes up fewer than limit of 5,000 people, always the same for one subject.
func somePeople(subject string, limit int) []string {
	seed := fnv.New64a()
	seed.Write([]byte(subject))
	random := rand.New(rand.NewPCG(seed.Sum64(), 0))
	people := make([]string, random.IntN(limit))
	for i := range people {
		people[i] = fmt.Sprint("person-", random.IntN(5000))
	}
	return people
}
