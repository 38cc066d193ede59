// Emits each word, and then again directly to the task that got it.
const storm = require('./storm');

class Route extends storm.BasicBolt {
  process(input, done) {
    this.emit({ tuple: input.values, anchorTupleId: input.id }, ([task]) => {
      this.emitDirect({ tuple: input.values, anchorTupleId: input.id, stream: 'chosen', task });
      done();
    });
  }
}

new Route().run();
