-- Run by psql at PostgreSQL's first start. Neither role can read the other's databases.
\getenv journal_password JOURNAL_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD
CREATE ROLE tidemark LOGIN PASSWORD :'journal_password';
CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE DATABASE tidemark OWNER tidemark;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE CONNECT ON DATABASE tidemark, temporal, temporal_visibility FROM PUBLIC;
