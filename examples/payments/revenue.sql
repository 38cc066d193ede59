CREATE TABLE revenue (merchant TEXT, hour TIMESTAMPTZ, cents BIGINT NOT NULL, PRIMARY KEY (merchant, hour));
