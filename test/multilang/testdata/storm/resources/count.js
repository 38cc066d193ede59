// Counts the words that come directly, and writes the counts at a tick once all have come.
const results = require('./results');
const storm = require('./storm');

class Count extends storm.BasicBolt {
  initialize(conf, context, done) {
    Object.assign(this, { conf, counts: {}, total: 0 });
    done();
  }

  process(input, done) {
    if (input.stream === 'chosen') {
      this.counts[input.values[0]] = (this.counts[input.values[0]] || 0) + 1;
      this.total++;
    } else if (input.isTickTuple() && this.total >= 6 * this.conf['test.lines']) {
      results.write(this.conf, 'counts', JSON.stringify(this.counts, Object.keys(this.counts).sort()));
    }
    done();
  }
}

new Count().run();
