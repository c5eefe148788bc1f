#nullable enable

namespace Sideline
{
    /// <summary>One of the two ways to get actions.</summary>
    internal interface IInference
    {
        /// <summary>Decides every squad's new rows.</summary>
        void Act();

        /// <summary>Sends the decided rows that it holds.</summary>
        void Flush();

        void Receive(ServerMessage message);
    }
}
