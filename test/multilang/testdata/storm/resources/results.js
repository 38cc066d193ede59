const fs = require('fs');

// Writes a file whole or not at all.
exports.write = (conf, name, text) => {
  const path = `${conf['test.results']}/${name}`;
  fs.writeFileSync(`${path}.partial`, text);
  fs.renameSync(`${path}.partial`, path);
};
