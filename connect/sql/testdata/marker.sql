CREATE TABLE gale_batches (writer VARCHAR(100) PRIMARY KEY, batch BIGINT NOT NULL);
INSERT INTO gale_batches VALUES ('revenue-5f1c0de2a9b84c7d3e60-1of2', 41);
