//! PostgreSQL as an organisation's ledger.
