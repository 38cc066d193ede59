// Emits lines from callbacks, and writes how they ended.
const results = require('./results');
const storm = require('./storm');

class Lines extends storm.Spout {
  initialize(conf, context, done) {
    Object.assign(this, { conf, sent: 0, acked: 0, failed: 0 });
    this.log('logging before the pid');
    done();
  }

  activate(done) { done(); }

  deactivate(done) { done(); }

  nextTuple(done) {
    if (this.sent === this.conf['test.lines']) return done();
    setImmediate(() => this.emit({ tuple: ['calm gale 風🌬', false], id: `line ${++this.sent}` }, () => done()));
  }

  fail(id, done) {
    this.failed++;
    done();
  }

  ack(id, done) {
    if (++this.acked + this.failed === this.conf['test.lines']) {
      results.write(this.conf, 'lines.js', `${this.acked} acked, ${this.failed} failed`);
    }
    done();
  }
}

new Lines().run();
